#include "capture/symbols/elf_file.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_SEGMENTS 256
#define MAX_SECTIONS 4096
#define MAX_NAMES_BYTES (256 << 10)
#define MAX_NOTES_BYTES 4096
#define MAX_BUILD_ID_BYTES 64
#define USUAL_TEXT_BYTES 256
/* Templates make names of several kilobytes. */
#define MAX_TEXT_BYTES (16 << 10)

size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
	if (offset >= file->size)
		return 0;
	size = MIN(size, file->size - offset);
	if (file->image) {
		memcpy(bytes, file->image + offset, size);
		return size;
	}

	ssize_t got = pread(file->descriptor, bytes, size, offset);

	return MAX(got, 0);
}

static bool has_contents(const Elf64_Shdr *section)
{
	return section->sh_type != SHT_NOBITS && section->sh_type != SHT_NULL;
}

char *elf_file_contents(const struct elf_file *file, const Elf64_Shdr *section, size_t limit)
{
	if (!section || !has_contents(section) || section->sh_size > limit)
		return NULL;

	AUTO_FREE char *bytes = alloc_zeroed(section->sh_size + 1, 1);

	return elf_file_read(file, section->sh_offset, bytes, section->sh_size) == section->sh_size
		       ? TAKE(bytes)
		       : NULL;
}

char *elf_file_text(const struct elf_file *file, const Elf64_Shdr *table, uint64_t offset)
{
	static const size_t tries[] = {USUAL_TEXT_BYTES, MAX_TEXT_BYTES};
	char text[MAX_TEXT_BYTES];
	size_t size = 0;

	if (!table || offset >= table->sh_size)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(tries) && !memchr(text, 0, size); i++)
		size = elf_file_read(file, table->sh_offset + offset, text,
				     MIN(tries[i], table->sh_size - offset));
	size = strnlen(text, size);
	return size ? alloc_copy(text, size) : NULL;
}

static void read_sections(struct elf_file *file)
{
	const Elf64_Ehdr *header = &file->header;
	size_t count = MIN(header->e_shnum, MAX_SECTIONS);

	if (!count || header->e_shentsize != sizeof(Elf64_Shdr))
		return;
	file->sections.items = alloc_zeroed(count, sizeof(Elf64_Shdr));
	file->sections.count = elf_file_read(file, header->e_shoff, file->sections.items,
					     count * sizeof(Elf64_Shdr)) /
			       sizeof(Elf64_Shdr);
	array_each (section, &file->sections)
		if (section->sh_offset > file->size ||
		    section->sh_size > file->size - section->sh_offset)
			section->sh_type = SHT_NOBITS;
	if (header->e_shstrndx >= file->sections.count)
		return;

	const Elf64_Shdr *names = &file->sections.items[header->e_shstrndx];

	file->names = elf_file_contents(file, names, MAX_NAMES_BYTES);
	file->names_size = file->names ? names->sh_size : 0;
}

static bool read_headers(struct elf_file *file)
{
	Elf64_Ehdr *header = &file->header;

	if (elf_file_read(file, 0, header, sizeof(*header)) != sizeof(*header) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
		return false;

	size_t count = MIN(header->e_phnum, MAX_SEGMENTS);

	file->segments.items = alloc_zeroed(count + 1, sizeof(Elf64_Phdr));
	file->segments.count = elf_file_read(file, header->e_phoff, file->segments.items,
					     count * sizeof(Elf64_Phdr)) /
			       sizeof(Elf64_Phdr);
	read_sections(file);
	return true;
}

bool elf_file_open(struct elf_file *file, int descriptor)
{
	struct stat status;

	*file = (struct elf_file){.descriptor = descriptor};
	if (descriptor < 0 || fstat(descriptor, &status))
		return false;
	file->size = status.st_size;
	return read_headers(file);
}

bool elf_file_open_image(struct elf_file *file, char *image, size_t size)
{
	*file = (struct elf_file){.descriptor = -1, .size = size};
	file->image = image;
	return read_headers(file);
}

void elf_file_free(struct elf_file *file)
{
	array_free(&file->segments);
	array_free(&file->sections);
	free(file->names);
	free(file->image);
	*file = (struct elf_file){.descriptor = -1};
}

const char *elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *section)
{
	return section->sh_name < file->names_size ? file->names + section->sh_name : "";
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
	array_each (section, &file->sections)
		if (has_contents(section) && !strcmp(elf_file_section_name(file, section), name))
			return section;
	return NULL;
}

const Elf64_Shdr *elf_file_linked_section(const struct elf_file *file, const Elf64_Shdr *section)
{
	if (!section || section->sh_link >= file->sections.count)
		return NULL;

	const Elf64_Shdr *linked = &file->sections.items[section->sh_link];

	return has_contents(linked) ? linked : NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

bool elf_file_is_unused_dwarf(const char *name)
{
	static const char *const kinds[] = {"debug_loc",   "debug_mac",	    "debug_pub",
					    "debug_names", "debug_aranges", "debug_gnu_pub"};

	if (*name != '.')
		return false;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (text_starts_with(name + 1 + (name[1] == 'z'), kinds[i]))
			return true;
	return false;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	array_each (segment, &file->segments) {
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
			*address = segment->p_vaddr + (offset - segment->p_offset);
			return true;
		}
	}
	return false;
}

char *elf_file_format_build_id(const void *bytes, size_t size)
{
	if (size < 2 || size > MAX_BUILD_ID_BYTES)
		return NULL;

	char *text = alloc_zeroed(2 * size + 1, 1);

	for (size_t i = 0; i < size; i++)
		snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	return text;
}

static char *find_build_id(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	char notes[MAX_NOTES_BYTES];
	Elf64_Nhdr note;

	size = elf_file_read(file, offset, notes, MIN(size, sizeof(notes)));
	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		memcpy(&note, notes + at, sizeof(note));

		uint64_t name = at + sizeof(note), value = name + roundup(note.n_namesz + 0UL, 4);

		if (value + note.n_descsz > size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(notes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)))
			return elf_file_format_build_id(notes + value, note.n_descsz);
		at = value + roundup(note.n_descsz + 0UL, 4);
	}
	return NULL;
}

/* A debug file's segments need not match its contents, so its section comes first. */
char *elf_file_build_id(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".note.gnu.build-id");
	char *id = section ? find_build_id(file, section->sh_offset, section->sh_size) : NULL;

	array_each (segment, &file->segments)
		if (!id && segment->p_type == PT_NOTE)
			id = find_build_id(file, segment->p_offset, segment->p_filesz);
	return id;
}
