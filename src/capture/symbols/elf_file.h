/*
 * The headers of a 64-bit ELF file that may be damaged or hostile. Its contents are read piece by
 * piece, so a large file costs no memory, and one that shrinks cannot cause a fault.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "base/array.h"

#define AUTO_ELF_FILE CLEANUP(elf_file_free)

/* A zeroed one has no sections and no segments. */
struct elf_file {
	int descriptor; /* borrowed */
	char *image;	/* the whole file, if it has no descriptor */
	uint64_t size;
	Elf64_Ehdr header;
	ARRAY(Elf64_Phdr) segments;
	ARRAY(Elf64_Shdr) sections; /* one that is not wholly in the file has the type SHT_NOBITS */
	char *names;
	size_t names_size;
};

/* Both fail for what is not ELF. Free the file whatever the outcome. */
bool elf_file_open(struct elf_file *file, int descriptor);
/* Takes over `image`. */
bool elf_file_open_image(struct elf_file *file, char *image, size_t size);
void elf_file_free(struct elf_file *file);

/* Returns how many bytes it has read. */
size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size);
/* The section's contents followed by a NUL. NULL if it is NULL, or larger than `limit`. */
char *elf_file_contents(const struct elf_file *file, const Elf64_Shdr *section, size_t limit);
/* The text at that offset in a string table, which may be NULL. NULL if there is none. */
char *elf_file_text(const struct elf_file *file, const Elf64_Shdr *table, uint64_t offset);

const char *elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *section);
/* Both give NULL unless the section has contents in this file. */
const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name);
const Elf64_Shdr *elf_file_linked_section(const struct elf_file *file, const Elf64_Shdr *section);
bool elf_file_has_dwarf(const struct elf_file *file);
/* Whether the section, by its name, holds DWARF that says nothing about functions or lines. */
bool elf_file_is_unused_dwarf(const char *name);

/* Where a byte of the file is loaded, as its symbols count addresses. */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* In hexadecimal, or NULL. */
char *elf_file_build_id(const struct elf_file *file);
/* NULL if no build id has that size. */
char *elf_file_format_build_id(const void *bytes, size_t size);
