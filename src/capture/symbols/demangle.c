#include "capture/symbols/demangle.h"

#include <ctype.h>
#include <demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "capture/locations.h"
#include "capture/symbols/demangle_rust.h"

/* The demangler's use of the stack grows with the symbol, and its output exponentially. */
#define MAX_SYMBOL_BYTES 8192
#define MAX_DEMANGLED_BYTES (256 << 10)
#define MAX_SHORTENED_DEPTH 3
#define LOWER_CASE_NAME "abcdefghijklmnopqrstuvwxyz0123456789_"

static const char *const clone_suffixes[] = {
	"cold",	      "part",	 "isra",	"constprop", "lto_priv", "llvm",
	"localalias", "clone",	 "specialized", "__uniq",    "__part",	 "_loopfn",
	"argprom",    "argelim", "default",	"extracted", "simdclone"};
static const char *const region_marks[] = {"._omp_fn.", "._omp_cpyfn.", ".omp_outlined",
					   "..omp_par", ".DIR.OMP."};

static const char *find_region_mark(const char *symbol)
{
	for (size_t i = 0; i < COUNT_OF(region_marks); i++) {
		const char *mark = strstr(symbol, region_marks[i]);

		if (mark)
			return mark;
	}
	return NULL;
}

/* Intel's classic compilers write L_FUNCTION_LINE__par_regionN. Returns the function's length. */
static size_t intel_region_function(const char *symbol)
{
	const char *end = text_starts_with(symbol, "L_") ? strstr(symbol + 2, "__par_") : NULL;

	if (!end || !isdigit((unsigned char)end[-1]))
		return 0;
	while (isdigit((unsigned char)end[-1]))
		end--;
	return end[-1] == '_' && end > symbol + 3 ? end - symbol - 3 : 0;
}

bool demangle_is_anonymous_region(const char *symbol)
{
	return text_starts_with(symbol, ".omp_") || text_starts_with(symbol, ".omp.");
}

bool demangle_is_region(const char *symbol)
{
	return demangle_is_anonymous_region(symbol) || find_region_mark(symbol) ||
	       intel_region_function(symbol);
}

static bool is_clone_suffix(const char *suffix)
{
	size_t length = strcspn(suffix, ".");

	for (size_t i = 0; i < COUNT_OF(clone_suffixes); i++)
		if (strlen(clone_suffixes[i]) == length &&
		    text_starts_with(suffix, clone_suffixes[i]))
			return true;
	/* A nested function, or a local one that had to be renamed. */
	return length && strspn(suffix, "0123456789") == length;
}

static char *base_symbol(const char *symbol)
{
	size_t region = intel_region_function(symbol);
	char *base = region ? alloc_copy(symbol + 2, region)
			    : alloc_copy(symbol, strcspn(symbol, "@") ?: strlen(symbol));
	const char *mark = find_region_mark(base);

	if (mark && mark > base)
		base[mark - base] = '\0';

	char *dot = strchr(base, '.');

	if (dot && dot > base && (text_starts_with(base, "_Z") || is_clone_suffix(dot + 1)))
		*dot = '\0';
	return base;
}

struct demangled_text {
	char *bytes;
	size_t size;
	jmp_buf too_long;
};

static void append_demangled(const char *piece, size_t size, void *context)
{
	struct demangled_text *text = context;

	if (text->size + size > MAX_DEMANGLED_BYTES)
		longjmp(text->too_long, 1);
	memcpy(text->bytes + text->size, piece, size);
	text->size += size;
}

/* Such as [abi:cxx11], which no programmer writes. */
static void remove_abi_tags(char *name)
{
	for (char *tag = name, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end + 1) + 1);
}

static void hide_arguments_below(char *name, int max_depth)
{
	static const char keyword[] = "operator";
	char *out = name;
	int depth = 0;

	for (const char *in = name; *in;) {
		size_t length = 1;

		if (text_starts_with(in, keyword))
			length = strlen(keyword) + strspn(in + strlen(keyword), "<>=-");
		else if (*in == '>' && depth)
			depth--;

		bool opens = *in == '<';

		if (depth <= max_depth)
			out = (char *)memmove(out, in, length) + length;
		depth += opens;
		in += length;
	}
	*out = '\0';
}

void demangle_shorten(char *name)
{
	for (int depth = MAX_SHORTENED_DEPTH; depth >= 0 && strlen(name) > MAX_CODE_NAME_BYTES;
	     depth--)
		hide_arguments_below(name, depth);
}

/* This form of libiberty's demangler allocates nothing, so it is safe to jump out of. */
static bool run_demangler(const char *symbol, struct demangled_text *text)
{
	if (setjmp(text->too_long))
		return text->size;
	return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, append_demangled, text);
}

static char *demangle_cpp(const char *symbol)
{
	if (!text_starts_with(symbol, "_Z") || strlen(symbol) > MAX_SYMBOL_BYTES)
		return NULL;

	AUTO_FREE char *bytes = alloc_resize(NULL, MAX_DEMANGLED_BYTES + 1, 1);
	struct demangled_text text = {.bytes = bytes};

	if (!run_demangler(symbol, &text))
		return NULL;
	bytes[text.size] = '\0';
	remove_abi_tags(bytes);
	demangle_shorten(bytes);
	return *bytes ? alloc_string(bytes) : NULL;
}

/* __MODULE_MOD_PROCEDURE, where a submodule's MODULE is PARENT.CHILD. */
static char *demangle_gfortran(const char *symbol)
{
	const char *mark = text_starts_with(symbol, "__") ? strstr(symbol + 2, "_MOD_") : NULL;

	if (!mark || mark == symbol + 2 || !mark[5] ||
	    symbol + strspn(symbol, LOWER_CASE_NAME ".") <= mark)
		return NULL;
	return alloc_printf("%.*s::%s", (int)(mark - symbol - 2), symbol + 2, mark + 5);
}

/*
 * _Q, then a capital before each name: M for a module, S for a submodule, F for a host procedure
 * and P for the procedure. One that has a host goes by its own name, as it does with gfortran.
 */
static char *demangle_flang(const char *symbol)
{
	if (!strcmp(symbol, "_QQmain"))
		return alloc_string("MAIN__");
	if (!text_starts_with(symbol, "_Q"))
		return NULL;

	const char *at = symbol + 2;
	int module = *at == 'M' ? (int)strspn(at + 1, LOWER_CASE_NAME) : 0;

	for (; *at && strchr("MSF", *at); at += 1 + strspn(at + 1, LOWER_CASE_NAME))
		module = *at == 'F' ? 0 : module;
	if (*at != 'P' || !at[1] || at[1 + strspn(at + 1, LOWER_CASE_NAME)])
		return NULL;
	return alloc_printf("%.*s%s%s", module, symbol + 3, module ? "::" : "", at + 1);
}

static bool has_fortran_underscore(const char *symbol)
{
	size_t length = strlen(symbol);

	return islower((unsigned char)*symbol) && strspn(symbol, LOWER_CASE_NAME) == length &&
	       symbol[length - 1] == '_';
}

bool demangle_may_be_fortran(const char *symbol)
{
	AUTO_FREE char *base = base_symbol(symbol);

	return has_fortran_underscore(base);
}

/* PROCEDURE_, or Intel's MODULE_mp_PROCEDURE_. */
static char *demangle_plain_fortran(const char *symbol)
{
	if (!has_fortran_underscore(symbol))
		return NULL;

	AUTO_FREE char *name = alloc_copy(symbol, strlen(symbol) - 1);
	const char *mark = strstr(name, "_mp_");

	return mark && mark[4] ? alloc_printf("%.*s::%s", (int)(mark - name), name, mark + 4)
			       : TAKE(name);
}

static char *demangle_go(const char *symbol)
{
	const char *suffix = strrchr(symbol, '.');

	return suffix && suffix > symbol && !strcmp(suffix, ".abi0")
		       ? alloc_copy(symbol, suffix - symbol)
		       : alloc_string(symbol);
}

char *demangle(const char *symbol, enum symbol_dialect dialect)
{
	static const char internal_alias[] = "__GI_";
	char *name = demangle_rust(symbol);

	if (name)
		return name;
	if (dialect == DIALECT_GO && !text_starts_with(symbol, "_Z"))
		return demangle_go(symbol);
	if (text_starts_with(symbol, internal_alias) && symbol[strlen(internal_alias)])
		symbol += strlen(internal_alias);

	AUTO_FREE char *base = base_symbol(symbol);

	name = demangle_cpp(base) ?: demangle_gfortran(base) ?: demangle_flang(base);
	if (!name && dialect == DIALECT_FORTRAN)
		name = demangle_plain_fortran(base);
	return name ?: TAKE(base);
}
