#include "capture/symbols/resolver.h"

#include <inttypes.h>
#include <sys/auxv.h>

#include "capture/symbols/symbol_table.h"
#include "capture/symbols/unnamed_code.h"

bool resolver_open(struct resolver *resolver, const int descriptors[BINARY_PART_COUNT])
{
	*resolver = (struct resolver){0};
	elf_file_open(&resolver->files[PART_OF_DEBUG], descriptors[PART_OF_DEBUG]);
	elf_file_open(&resolver->files[PART_OF_SHARED], descriptors[PART_OF_SHARED]);
	return elf_file_open(&resolver->files[PART_OF_CODE], descriptors[PART_OF_CODE]);
}

bool resolver_open_vdso(struct resolver *resolver)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	*resolver = (struct resolver){0};
	if (!header)
		return false;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	return elf_file_open_image(&resolver->files[PART_OF_CODE], alloc_copy(header, size), size);
}

/* DWARF may name an inlined function that no site's symbol does. */
static enum symbol_dialect find_dialect(const struct resolver *resolver)
{
	const struct elf_file *code = &resolver->files[PART_OF_CODE];
	const struct elf_file *debug = &resolver->files[PART_OF_DEBUG];
	bool matters = elf_file_has_dwarf(code) || elf_file_has_dwarf(debug);

	if (elf_file_section(code, ".note.go.buildid") || elf_file_section(code, ".go.buildinfo"))
		return DIALECT_GO;
	array_each (site, &resolver->sites.all)
		matters = matters || (site->symbol && demangle_may_be_fortran(site->symbol));
	return matters && (symbol_table_mentions_fortran(code) ||
			   symbol_table_mentions_fortran(debug))
		       ? DIALECT_FORTRAN
		       : DIALECT_OTHER;
}

static char *name_site(struct resolver *resolver, const char *object, struct code_site *site)
{
	if (site->symbol)
		return demangle(site->symbol, resolver->dialect);
	site->symbol = sites_keep_text(
		&resolver->sites,
		unnamed_code_stub_target(&resolver->files[PART_OF_CODE], site->address));
	if (!site->symbol)
		return alloc_printf("%s+0x%" PRIx64, object, site->symbol_start);

	AUTO_FREE char *target = demangle(site->symbol, resolver->dialect);

	return alloc_printf("%s@plt", target);
}

void resolver_find_functions(struct resolver *resolver, const char *object, const uint64_t *offsets,
			     size_t count, struct name_sink sink)
{
	const struct elf_file *code = &resolver->files[PART_OF_CODE];
	struct site_list *sites = &resolver->sites;
	const struct code_site *before = NULL;
	bool has_gaps = false;
	uint64_t address;

	for (size_t i = 0; i < count; i++)
		if (elf_file_address_of(code, offsets[i], &address))
			array_push(&sites->all, {address, i, .symbol_start = address});
	sites_sort(sites);
	symbol_table_search(code, sites);
	symbol_table_search(&resolver->files[PART_OF_DEBUG], sites);
	array_each (site, &sites->all)
		has_gaps |= !site->symbol;
	if (has_gaps)
		unnamed_code_find_starts(code, sites);
	resolver->dialect = find_dialect(resolver);
	array_each (site, &sites->all) {
		site->function =
			before && site->symbol && site->symbol == before->symbol
				? before->function
				: sites_keep_text(sites, name_site(resolver, object, site));
		sink.take(sink.context, site->index,
			  &(struct source_line){.function = site->function}, 1, site->symbol);
		before = site;
	}
}

bool resolver_find_lines(const struct resolver *resolver, size_t memory_bytes,
			 struct name_sink sink)
{
	const struct elf_file *code = &resolver->files[PART_OF_CODE];
	struct dwarf_source source = {
		elf_file_has_dwarf(code) ? code : &resolver->files[PART_OF_DEBUG],
		&resolver->files[PART_OF_SHARED], resolver->dialect, memory_bytes};

	return !elf_file_has_dwarf(source.file) ||
	       dwarf_lines_search(&source, &resolver->sites, sink);
}

void resolver_free(struct resolver *resolver)
{
	for (int part = 0; part < BINARY_PART_COUNT; part++)
		elf_file_free(&resolver->files[part]);
	sites_free(&resolver->sites);
}
