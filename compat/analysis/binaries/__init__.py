"""What ELF, Mach-O and PE files import and export, read on any host."""
