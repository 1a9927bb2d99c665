#include "capture/symbols/dwarf_names.h"

#include <dwarf.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define MAX_REFERENCES 8
#define MAX_SCOPES 32

int dwarf_names_number(Dwarf_Die *entry, int attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(entry, attribute, &found), &value) ||
			       value > INT_MAX
		       ? 0
		       : (int)value;
}

static const char *text_of(Dwarf_Die *entry, int attribute)
{
	Dwarf_Attribute found;
	const char *text = dwarf_formstring(dwarf_attr_integrate(entry, attribute, &found));

	return text && *text ? text : NULL;
}

static bool has_flag(Dwarf_Die *entry, int attribute)
{
	Dwarf_Attribute found;
	bool value;

	return !dwarf_formflag(dwarf_attr_integrate(entry, attribute, &found), &value) && value;
}

char *dwarf_names_full_path(Dwarf_Die *unit, const char *path)
{
	const char *folder = text_of(unit, DW_AT_comp_dir);

	if (!path || *path == '/' || !folder || *folder != '/')
		return alloc_string(path);
	return alloc_printf("%s/%s", folder, path + (text_starts_with(path, "./") ? 2 : 0));
}

/* libdw's dwarf_decl_file refuses the index 0, which DWARF 5 allows. */
char *dwarf_names_file(Dwarf_Die *entry, int attribute)
{
	Dwarf_Attribute found;
	Dwarf_Files *files;
	Dwarf_Half version;
	Dwarf_Word index;
	Dwarf_Die unit;
	size_t count;

	if (dwarf_formudata(dwarf_attr_integrate(entry, attribute, &found), &index) ||
	    !dwarf_cu_die(found.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!index && version < 5) || dwarf_getsrcfiles(&unit, &files, &count) || index >= count)
		return NULL;
	return dwarf_names_full_path(&unit, dwarf_filesrc(files, index, NULL, NULL));
}

/* The entry that stands in the function's scope. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
	Dwarf_Attribute link;
	Dwarf_Die next;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if (!dwarf_formref_die(dwarf_attr(&entry, DW_AT_abstract_origin, &link)
					       ?: dwarf_attr(&entry, DW_AT_specification, &link),
				       &next))
			break;
		entry = next;
	}
	return entry;
}

/*
 * The entries around one, outermost first, without its unit. Each is the last child that does not
 * come after the target, so this is far cheaper than libdw's search of the whole unit.
 */
static size_t find_scopes(Dwarf_Die *target, Dwarf_Die scopes[MAX_SCOPES])
{
	Dwarf_Die scope, next;

	if (!dwarf_diecu(target, &scope, NULL, NULL))
		return 0;
	for (size_t count = 0; count < MAX_SCOPES && !dwarf_child(&scope, &scope); count++) {
		while (scope.addr < target->addr && !dwarf_siblingof(&scope, &next) &&
		       next.addr > scope.addr && next.addr <= target->addr)
			scope = next;
		if (scope.addr == target->addr)
			return count;
		scopes[count] = scope;
	}
	return 0;
}

static const char *linkage_name(Dwarf_Die *entry)
{
	return text_of(entry, DW_AT_linkage_name) ?: text_of(entry, DW_AT_MIPS_linkage_name);
}

static bool is_fortran(int language)
{
	return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
	       language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
	       language == DW_LANG_Fortran08;
}

static bool is_cpp(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* GCC spells some types in one way in DWARF, and the demangler in another. */
static void respell_types(char *name)
{
	static const char *const spellings[][2] = {{"long long unsigned int", "unsigned long long"},
						   {"long unsigned int", "unsigned long"},
						   {"short unsigned int", "unsigned short"},
						   {"long int", "long"},
						   {"short int", "short"}};

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		size_t before = strlen(spellings[i][0]), after = strlen(spellings[i][1]);

		for (char *at = name; (at = strstr(at, spellings[i][0])); at += after) {
			memcpy(at, spellings[i][1], after);
			memmove(at + after, at + before, strlen(at + before) + 1);
		}
	}
}

static const char *scope_name(Dwarf_Die *scope, const char *member)
{
	const char *name = text_of(scope, DW_AT_name);

	if (name || dwarf_tag(scope) == DW_TAG_lexical_block)
		return name;
	if (dwarf_tag(scope) == DW_TAG_namespace)
		return "(anonymous namespace)";
	return text_starts_with(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

/* GCC gives no linkage name to a function that is local to its unit. */
static char *qualify_cpp(Dwarf_Die *entry, const char *name)
{
	Dwarf_Die scopes[MAX_SCOPES];
	size_t count = find_scopes(entry, scopes);
	char *qualified = alloc_string(name);

	/* This one is extern "C". */
	if (count && dwarf_tag(&scopes[count - 1]) == DW_TAG_namespace &&
	    has_flag(entry, DW_AT_external) && !strchr(name, '<'))
		return qualified;
	while (count--) {
		const char *scope = scope_name(&scopes[count], qualified);

		if (scope) {
			AUTO_FREE char *inner = qualified;

			qualified = alloc_printf("%s::%s", scope, inner);
		}
	}
	respell_types(qualified);
	demangle_shorten(qualified);
	return qualified;
}

static char *qualify_fortran(Dwarf_Die *entry, const char *name)
{
	Dwarf_Die scopes[MAX_SCOPES];
	size_t count = find_scopes(entry, scopes);
	const char *module = count && dwarf_tag(&scopes[count - 1]) == DW_TAG_module
				     ? text_of(&scopes[count - 1], DW_AT_name)
				     : NULL;

	if (has_flag(entry, DW_AT_main_subprogram))
		return alloc_string("MAIN__");
	return module ? alloc_printf("%s::%s", module, name) : alloc_string(name);
}

char *dwarf_names_function(Dwarf_Die *entry, Dwarf_Die *unit, enum symbol_dialect dialect)
{
	Dwarf_Die declaration = declaration_of(*entry), home;
	const char *symbol = linkage_name(entry), *name = text_of(entry, DW_AT_name);
	/* Link-time optimisation mixes languages in a unit, and dwz's partial units have none. */
	int language = dwarf_diecu(&declaration, &home, NULL, NULL) ? dwarf_srclang(&home) : -1;

	language = language > 0 ? language : dwarf_srclang(unit);
	/* In C, a linkage name is an internal alias. */
	if (symbol && (!name || is_fortran(language) || text_starts_with(symbol, "_Z") ||
		       text_starts_with(symbol, "_R")))
		return demangle(symbol, dialect);
	if (!name)
		return NULL;
	if (demangle_is_region(name))
		return demangle(name, dialect);
	if (is_fortran(language))
		return qualify_fortran(&declaration, name);
	return is_cpp(language) ? qualify_cpp(&declaration, name) : demangle(name, dialect);
}

static bool is_region(Dwarf_Die *entry)
{
	const char *name = text_of(entry, DW_AT_name) ?: linkage_name(entry);

	return name && demangle_is_region(name);
}

struct owner_search {
	const char *file;
	int line, best_line;
	Dwarf_Die best;
};

/* Of the functions that start above the region, the nearest. A lambda may have ended before it. */
static void search_by_line(Dwarf_Die *scope, struct owner_search *search, int depth)
{
	Dwarf_Die entry;

	for (int end = dwarf_child(scope, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
		if (dwarf_tag(&entry) == DW_TAG_namespace && depth < MAX_SCOPES)
			search_by_line(&entry, search, depth + 1);
		if (dwarf_tag(&entry) != DW_TAG_subprogram ||
		    dwarf_hasattr(&entry, DW_AT_declaration) || is_region(&entry) ||
		    has_flag(&entry, DW_AT_artificial))
			continue;

		int line = dwarf_names_number(&entry, DW_AT_decl_line);
		Dwarf_Die declaration = declaration_of(entry), scopes[MAX_SCOPES];

		if (line > search->line || line <= search->best_line)
			continue;

		AUTO_FREE char *file = dwarf_names_file(&entry, DW_AT_decl_file);
		size_t count = find_scopes(&declaration, scopes);
		bool is_local = false;

		for (size_t i = 0; i < count; i++)
			is_local |= dwarf_tag(&scopes[i]) == DW_TAG_subprogram;
		if (file && !is_local && !strcmp(file, search->file)) {
			search->best = entry;
			search->best_line = line;
		}
	}
}

/* GCC nests a region's entry in its function's. clang leaves only the line to go by. */
bool dwarf_names_region_owner(Dwarf_Die *entry, Dwarf_Die *owner)
{
	if (!is_region(entry))
		return false;

	Dwarf_Die declaration = declaration_of(*entry), scopes[MAX_SCOPES], unit;

	for (size_t count = find_scopes(&declaration, scopes); count--;) {
		*owner = scopes[count];
		if (dwarf_tag(owner) == DW_TAG_subprogram && !is_region(owner))
			return true;
	}

	AUTO_FREE char *file = dwarf_names_file(entry, DW_AT_decl_file);
	struct owner_search search = {.file = file,
				      .line = dwarf_names_number(entry, DW_AT_decl_line)};

	if (file && dwarf_diecu(&declaration, &unit, NULL, NULL))
		search_by_line(&unit, &search, 0);
	*owner = search.best;
	return search.best_line;
}
