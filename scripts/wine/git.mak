# The config.mak with which MinGW builds a small git.exe, for local repositories.
CC = x86_64-w64-mingw32-gcc
AR = x86_64-w64-mingw32-ar
RC = x86_64-w64-mingw32-windres -O coff
CFLAGS = -O0 -w -pipe
LDFLAGS = -static -s
NO_CURL = 1
NO_EXPAT = 1
NO_GETTEXT = 1
NO_ICONV = 1
NO_OPENSSL = 1
USE_LIBPCRE =
COMPUTE_HEADER_DEPENDENCIES = no
# Under Wine, asking for the name of a Linux pipe crashes.
COMPAT_CFLAGS := $(filter-out -DDETECT_MSYS_TTY,$(COMPAT_CFLAGS))

# Parsing windows.h for each file would be most of the build.
PORTABLE = $(patsubst %.c,%.o,$(wildcard *.c builtin/*.c refs/*.c trace2/*.c))
$(PORTABLE): private CPPFLAGS += -include precompiled.h
$(PORTABLE): | precompiled.h.gch
precompiled.h.gch:
	echo '#include "git-compat-util.h"' >precompiled.h
	$(CC) -o $@ -c $(ALL_CFLAGS) precompiled.h

# MinGW has these headers in lower case.
wrapper.o: | NTSecAPI.h
compat/win32/trace2_win32_process_info.o: | Psapi.h tlHelp32.h
NTSecAPI.h Psapi.h tlHelp32.h:
	echo '#include <$@>' | tr A-Z a-z >$@
