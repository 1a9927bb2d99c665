/* Files of the source tree as one C string. The build names the tree, and tracks the files. */
#pragma once

#define EMBEDDED_FILE(path) ".incbin \"" SOURCE_FOLDER "/" path "\"\n"
#define EMBED(name, files)                                                                         \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" files    \
		".byte 0\n.popsection");                                                           \
	extern const char name[] /* NOLINT(bugprone-macro-parentheses): it is a declaration */
