/* As much of `sh -c` as git needs to clone a local repository: it runs `PROGRAM 'PATH'`. */
#include <process.h>
#include <stdio.h>
#include <wchar.h>

int wmain(int count, wchar_t **words) {
    wchar_t *opening = count > 2 && !wcscmp(words[1], L"-c") ? wcschr(words[2], L'\'') : NULL;
    wchar_t *closing = opening ? wcschr(opening + 1, L'\'') : NULL;
    if (!closing || closing[1] || opening == words[2] || opening[-1] != L' ') {
        fputs("sh: this stand-in runs only PROGRAM 'PATH'\n", stderr);
        return 127;
    }
    opening[-1] = 0;
    if (opening[1] == L'/' && opening[2] && opening[3] == L':') /* the /C:/a of file:///C:/a */
        opening++;
    *opening = *closing = L'"';
    return _wspawnlp(_P_WAIT, words[2], words[2], opening, NULL);
}
