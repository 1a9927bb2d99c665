#include "capture/symbols/dwarf_lines.h"

#include <dwarf.h>
#include <gelf.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/map.h"
#include "capture/symbols/dwarf_names.h"

#define MAX_TREE_DEPTH 256
/* The linker moves the ranges of discarded functions to address 0 or 1. */
#define FIRST_VALID_ADDRESS 2
/* The pages of the file that have been read are unmapped after this much of .debug_info. */
#define UNMAP_EVERY_BYTES (2 << 20)

struct dwarf_handle {
	Elf *elf;
	Dwarf *dwarf;
};

/* The functions at a site, outermost first. */
struct call_chain {
	ARRAY(struct chain_entry {
		Dwarf_Die entry;
		int depth; /* in the tree */
	})
	links;
	bool is_in_unit, is_answered;
};

struct described_function {
	const void *key; /* its entry, or the one that its inlined copies refer to */
	char *name, *file;
	int line;
};

struct dwarf_search {
	const struct dwarf_source *source;
	const struct site_list *sites;
	struct name_sink sink;
	struct dwarf_handle own, shared;
	struct call_chain *chains; /* for each site */
	struct map functions;	   /* of the current unit */
	Dwarf_Die unit;
	bool has_failed;
};

/* libdw unpacks every compressed section that it knows, unless it looks empty. */
static void hide_unused_sections(const struct elf_file *file, Elf *elf)
{
	array_each (section, &file->sections) {
		Elf_Scn *handle = elf_getscn(elf, section - file->sections.items);
		GElf_Shdr header;

		if (elf_file_is_unused_dwarf(elf_file_section_name(file, section)) &&
		    gelf_getshdr(handle, &header)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(handle, &header);
		}
	}
}

static bool open_handle(struct dwarf_handle *handle, const struct elf_file *file)
{
	elf_version(EV_CURRENT);
	handle->elf = elf_begin(file->descriptor, ELF_C_READ_MMAP, NULL);
	if (!handle->elf)
		return false;
	hide_unused_sections(file, handle->elf);
	handle->dwarf = dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL);
	return handle->dwarf;
}

static void close_handles(struct dwarf_search *search)
{
	dwarf_end(TAKE(search->own.dwarf));
	dwarf_end(TAKE(search->shared.dwarf));
	elf_end(TAKE(search->own.elf));
	elf_end(TAKE(search->shared.elf));
}

/* Left to itself, libdw would look for the shared file outside the job's root. */
static bool open_handles(struct dwarf_search *search)
{
	const struct dwarf_source *source = search->source;

	if (!open_handle(&search->own, source->file))
		return false;
	if (!elf_file_section(source->file, ".gnu_debugaltlink"))
		return true;
	if (!source->shared->sections.count || !open_handle(&search->shared, source->shared))
		return false;
	dwarf_setalt(search->own.dwarf, search->shared.dwarf);
	return true;
}

static uint64_t unpacked_bytes(const struct elf_file *file)
{
	uint64_t bytes = 0;
	Elf64_Chdr header;

	array_each (section, &file->sections)
		if (section->sh_flags & SHF_COMPRESSED &&
		    !elf_file_is_unused_dwarf(elf_file_section_name(file, section)) &&
		    elf_file_read(file, section->sh_offset, &header, sizeof(header)) ==
			    sizeof(header))
			bytes += MIN(header.ch_size, UINT32_MAX);
	return bytes;
}

static struct call_chain *chain_of(const struct dwarf_search *search, const struct code_site *site)
{
	return &search->chains[site - search->sites->all.items];
}

static void extend_chain(struct call_chain *chain, Dwarf_Die *entry, int depth)
{
	if (dwarf_tag(entry) == DW_TAG_subprogram)
		chain->links.count = 0;
	else if (!chain->links.count)
		return;
	while (chain->links.count > 1 && chain->links.items[chain->links.count - 1].depth >= depth)
		chain->links.count--;
	array_push(&chain->links, {*entry, depth});
}

/* Notes the entry for the sites in its ranges, and returns whether there are any. */
static bool cover_sites(struct dwarf_search *search, Dwarf_Die *entry, int depth)
{
	Dwarf_Addr base, start, end;
	bool covers = false;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
		if (start < FIRST_VALID_ADDRESS || end < start)
			continue;
		sites_each_within (site, search->sites, start, end - start) {
			struct call_chain *chain = chain_of(search, site);

			chain->is_in_unit |= !depth && !chain->is_answered;
			covers |= chain->is_in_unit;
			if (depth && chain->is_in_unit)
				extend_chain(chain, entry, depth);
		}
	}
	return covers;
}

/* A function's code may be described inside any scope, even another function. */
static void walk(struct dwarf_search *search, Dwarf_Die *scope, int depth)
{
	Dwarf_Die entry;

	if (depth > MAX_TREE_DEPTH)
		return;
	for (int end = dwarf_child(scope, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
		switch (dwarf_tag(&entry)) {
		case DW_TAG_inlined_subroutine:
			if (cover_sites(search, &entry, depth))
				walk(search, &entry, depth + 1);
			break;
		case DW_TAG_subprogram:
			cover_sites(search, &entry, depth);
			walk(search, &entry, depth + 1);
			break;
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
		case DW_TAG_enumeration_type:
			walk(search, &entry, depth + 1);
			break;
		default:
			break;
		}
	}
}

static const struct described_function *describe(struct dwarf_search *search, Dwarf_Die entry)
{
	Dwarf_Attribute link;
	Dwarf_Die other;

	if (dwarf_tag(&entry) == DW_TAG_inlined_subroutine &&
	    dwarf_formref_die(dwarf_attr(&entry, DW_AT_abstract_origin, &link), &other))
		entry = other;

	struct described_function *function = map_find(&search->functions, &entry.addr);

	if (function)
		return function;
	function = map_obtain(&search->functions, &entry.addr);
	if (dwarf_names_region_owner(&entry, &other))
		entry = other;
	function->name = dwarf_names_function(&entry, &search->unit, search->source->dialect);
	function->file = dwarf_names_file(&entry, DW_AT_decl_file);
	function->line = dwarf_names_number(&entry, DW_AT_decl_line);
	return function;
}

static void forget_functions(struct dwarf_search *search)
{
	map_for_each (struct described_function, function, &search->functions) {
		free(function->name);
		free(function->file);
	}
	map_clear(&search->functions);
}

static void answer(struct dwarf_search *search, const struct code_site *site,
		   const struct call_chain *chain)
{
	CLEANUP(sites_free) struct site_list paths = {0};
	AUTO_FREE struct source_line *lines = alloc_zeroed(chain->links.count + 1, sizeof(*lines));
	Dwarf_Line *row = dwarf_getsrc_die(&search->unit, site->address);
	struct source_line line = {.function = site->function};
	bool has_symbol = site->symbol;
	size_t count = 0;

	line.file = sites_keep_text(
		&paths, dwarf_names_full_path(&search->unit, dwarf_linesrc(row, NULL, NULL)));
	dwarf_lineno(row, &line.line);
	if (!chain->links.count)
		lines[count++] = line;
	for (size_t i = chain->links.count; i--;) {
		Dwarf_Die *entry = &chain->links.items[i].entry;
		const struct described_function *function = describe(search, *entry);
		/* The symbol wins, so that a function has the same name without DWARF. */
		bool uses_symbol =
			!i && site->symbol && !demangle_is_anonymous_region(site->symbol);

		line.function =
			uses_symbol || (!i && !function->name) ? site->function : function->name;
		line.declared_file = function->file;
		line.declared_line = function->line;
		has_symbol |= !i && function->name;
		/* A part of a function that was split off and inlined again is not a call. */
		if (line.function &&
		    (!count || strcmp(lines[count - 1].function, line.function) != 0))
			lines[count++] = line;
		line.file = sites_keep_text(&paths, dwarf_names_file(entry, DW_AT_call_file));
		line.line = dwarf_names_number(entry, DW_AT_call_line);
	}
	search->sink.take(search->sink.context, site->index, lines, count, has_symbol);
}

/* Returns how many sites it has answered for. clang writes no .debug_aranges to find units by. */
static size_t search_unit(struct dwarf_search *search)
{
	size_t answered = 0, rows;
	Dwarf_Lines *table;

	if (!cover_sites(search, &search->unit, 0))
		return 0;
	search->has_failed |= dwarf_hasattr(&search->unit, DW_AT_stmt_list) &&
			      dwarf_getsrclines(&search->unit, &table, &rows);
	if (search->has_failed)
		return 0;
	walk(search, &search->unit, 1);
	array_each (site, &search->sites->all) {
		struct call_chain *chain = chain_of(search, site);

		if (!chain->is_in_unit)
			continue;
		answer(search, site, chain);
		array_free(&chain->links);
		*chain = (struct call_chain){.is_answered = true};
		answered++;
	}
	forget_functions(search);
	return answered;
}

static size_t heap_in_use(void)
{
#if __GLIBC_PREREQ(2, 33)
	struct mallinfo2 heap = mallinfo2();
#else
	struct mallinfo heap = mallinfo();
#endif

	return heap.uordblks + heap.hblkhd;
}

/* They stay in the page cache, but no longer count as this process's memory. */
static void unmap_pages(const struct dwarf_handle *handle)
{
	size_t size;
	char *image = handle->elf ? elf_rawfile(handle->elf, &size) : NULL;

	if (image)
		madvise(image, size, MADV_DONTNEED);
}

/* Stops early when what libdw keeps of the units it has read takes too much memory. */
static bool search_from(struct dwarf_search *search, Dwarf_Off *offset, size_t *left)
{
	size_t used = heap_in_use(),
	       limit = used + (MAX(search->source->memory_bytes, used) - used) / 3;
	Dwarf_Off next, unmapped = *offset;
	size_t header_size;

	while (*left &&
	       !dwarf_nextcu(search->own.dwarf, *offset, &next, &header_size, NULL, NULL, NULL)) {
		size_t answered =
			dwarf_offdie(search->own.dwarf, *offset + header_size, &search->unit)
				? search_unit(search)
				: 0;

		*left -= answered;
		*offset = next;
		if (next - unmapped > UNMAP_EVERY_BYTES) {
			unmap_pages(&search->own);
			unmap_pages(&search->shared);
			unmapped = next;
		}
		if (answered && heap_in_use() > limit)
			return !*left;
	}
	return true;
}

bool dwarf_lines_search(const struct dwarf_source *source, const struct site_list *sites,
			struct name_sink sink)
{
	/* libdw would go on without a section that it cannot unpack. */
	if (unpacked_bytes(source->file) + unpacked_bytes(source->shared) >
	    source->memory_bytes / 4 * 3)
		return false;

	AUTO_FREE struct call_chain *chains = alloc_zeroed(sites->all.count + 1, sizeof(*chains));
	struct dwarf_search search = {source, sites, sink, .chains = chains,
				      .functions = MAP_OF(struct described_function, key)};
	size_t left = sites->all.count;
	bool is_open = true, is_done = false;

	for (Dwarf_Off offset = 0; is_open && !is_done; close_handles(&search)) {
		is_open = open_handles(&search);
		is_done = is_open && search_from(&search, &offset, &left);
	}
	return is_done && !search.has_failed;
}
