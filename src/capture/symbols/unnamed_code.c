#include "capture/symbols/unnamed_code.h"

#include <dwarf.h>
#include <string.h>
#include <sys/param.h>

#define STUB_BYTES 16
#define RELOCATIONS_PER_CHUNK 1024
#define WINDOW_BYTES (64 << 10)
/* Enough for a CIE's augmentation, and for an FDE's range. */
#define ENTRY_START_BYTES 64
/* What compilers use unless the code model is large. */
#define USUAL_ENCODING (DW_EH_PE_pcrel | DW_EH_PE_sdata4)

static uint32_t word_at(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static uint64_t relative_to(uint64_t address, const uint8_t *bytes)
{
	return address + (uint64_t)(int64_t)(int32_t)word_at(bytes);
}

/* jmp *SLOT(%rip), perhaps after endbr64 and a bnd prefix. */
static uint64_t x86_64_slot(const uint8_t *stub, uint64_t address)
{
	size_t at = word_at(stub) == 0xfa1e0ff3 ? 4 : 0;

	at += stub[at] == 0xf2;
	return stub[at] == 0xff && stub[at + 1] == 0x25
		       ? relative_to(address + at + 6, stub + at + 2)
		       : 0;
}

/* adrp x16, PAGE; ldr x17, [x16, OFFSET]. Longer stubs, for BTI, are not found at their starts. */
static uint64_t arm64_slot(const uint8_t *stub, uint64_t address)
{
	uint32_t adrp = word_at(stub), load = word_at(stub + 4);
	uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
	    word_at(stub + 12) != 0xd61f0220)
		return 0;
	return (address & ~0xfffUL) + (uint64_t)((int64_t)(int32_t)(pages << 11) * 2) +
	       (load >> 10 & 0xfff) * 8UL;
}

static char *symbol_for_slot(const struct elf_file *file, const Elf64_Shdr *relocations,
			     uint64_t slot)
{
	const Elf64_Shdr *table = elf_file_linked_section(file, relocations);
	Elf64_Rela chunk[RELOCATIONS_PER_CHUNK];
	Elf64_Sym symbol;

	for (uint64_t at = 0; table && at < relocations->sh_size; at += sizeof(chunk)) {
		size_t size = elf_file_read(file, relocations->sh_offset + at, chunk,
					    MIN(relocations->sh_size - at, sizeof(chunk)));

		for (size_t i = 0; i < size / sizeof(*chunk); i++) {
			uint64_t place = ELF64_R_SYM(chunk[i].r_info) * sizeof(symbol);

			if (chunk[i].r_offset == slot && place < table->sh_size &&
			    elf_file_read(file, table->sh_offset + place, &symbol,
					  sizeof(symbol)) == sizeof(symbol))
				return elf_file_text(file, elf_file_linked_section(file, table),
						     symbol.st_name);
		}
	}
	return NULL;
}

char *unnamed_code_stub_target(const struct elf_file *file, uint64_t address)
{
	const Elf64_Shdr *stubs =
		elf_file_section(file, ".plt.sec") ?: elf_file_section(file, ".plt");
	uint8_t stub[STUB_BYTES];

	if (!stubs || address - stubs->sh_addr >= stubs->sh_size)
		return NULL;

	uint64_t place = (address - stubs->sh_addr) / STUB_BYTES * STUB_BYTES;

	if (elf_file_read(file, stubs->sh_offset + place, stub, sizeof(stub)) != sizeof(stub))
		return NULL;

	uint64_t slot = file->header.e_machine == EM_AARCH64
				? arm64_slot(stub, stubs->sh_addr + place)
				: x86_64_slot(stub, stubs->sh_addr + place);

	return slot ? symbol_for_slot(file, elf_file_section(file, ".rela.plt"), slot) : NULL;
}

/* A file without section headers still has the index, which points at the table. */
static Elf64_Shdr locate_eh_frame(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".eh_frame");
	uint8_t index[8];

	if (section)
		return *section;
	array_each (segment, &file->segments) {
		if (segment->p_type != PT_GNU_EH_FRAME ||
		    elf_file_read(file, segment->p_offset, index, sizeof(index)) != sizeof(index) ||
		    index[1] != USUAL_ENCODING)
			continue;
		return (Elf64_Shdr){.sh_addr = relative_to(segment->p_vaddr + 4, index + 4),
				    .sh_offset = relative_to(segment->p_offset + 4, index + 4),
				    .sh_size = file->size};
	}
	return (Elf64_Shdr){0};
}

static size_t skip_leb128(const uint8_t *entry, size_t at)
{
	while (at < ENTRY_START_BYTES && entry[at] & 0x80)
		at++;
	return at + 1;
}

/* Compilers put the encoding last in the augmentation's data. */
static bool has_usual_encoding(const uint8_t *cie)
{
	const char *augmentation = (const char *)cie + 9;
	size_t length = strnlen(augmentation, 8), at = 9 + length + 1;
	const char *mark = memchr(augmentation, 'R', length);

	if (length == 8 || *augmentation != 'z' || !mark || strpbrk(mark, "PL"))
		return false;
	/* The two alignment factors, and the register that has the return address. */
	for (int field = 0; field < 3; field++)
		at = skip_leb128(cie, at);
	return at < ENTRY_START_BYTES && at + cie[at] < ENTRY_START_BYTES &&
	       cie[at + cie[at]] == USUAL_ENCODING;
}

static void take_fde(const uint8_t *fde, uint64_t address, struct site_list *sites)
{
	uint64_t start = relative_to(address + 8, fde + 8);

	sites_each_within (site, sites, start, word_at(fde + 12))
		if (!site->symbol)
			site->symbol_start = start;
}

void unnamed_code_find_starts(const struct elf_file *file, struct site_list *sites)
{
	Elf64_Shdr table = locate_eh_frame(file);
	uint8_t window[WINDOW_BYTES + ENTRY_START_BYTES];
	uint64_t window_start = 0;

	for (uint64_t at = 0; at < table.sh_size;) {
		if (!at || at - window_start > WINDOW_BYTES) {
			size_t size =
				elf_file_read(file, table.sh_offset + at, window, sizeof(window));

			memset(window + size, 0, sizeof(window) - size);
			window_start = at;
		}

		const uint8_t *entry = window + (at - window_start);
		bool is_cie = !word_at(entry + 4);

		/* An FDE may refer to any CIE before it, so none is read after an unusual one. */
		if (word_at(entry) < 12 || (is_cie && !has_usual_encoding(entry)))
			return;
		if (!is_cie)
			take_fde(entry, table.sh_addr + at, sites);
		at += 4UL + word_at(entry);
	}
}
