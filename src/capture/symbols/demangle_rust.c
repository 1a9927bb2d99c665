#include "capture/symbols/demangle_rust.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"
#include "capture/locations.h"

#define MAX_DEPTH 200
/* Back references can make a short symbol expand without end. */
#define MAX_STEPS 100000
#define HASH_DIGITS 16
#define HEX_DIGITS "0123456789abcdef"

struct rust_parser {
	const char *start, *at, *end;
	bool has_failed;
	int muted, depth, steps;
	size_t size;
	char out[MAX_CODE_NAME_BYTES];
};

struct rust_name {
	const char *text;
	size_t length;
};

static void print_bytes(struct rust_parser *parser, const char *bytes, size_t size)
{
	size = parser->muted ? 0 : MIN(size, sizeof(parser->out) - parser->size);
	memcpy(parser->out + parser->size, bytes, size);
	parser->size += size;
}

static void print(struct rust_parser *parser, const char *text)
{
	print_bytes(parser, text, strlen(text));
}

static bool accept_tag(struct rust_parser *parser, char tag)
{
	bool is_next = !parser->has_failed && *parser->at == tag;

	parser->at += is_next;
	return is_next;
}

static char next_tag(struct rust_parser *parser)
{
	parser->has_failed |= !*parser->at;
	if (parser->has_failed)
		return '\0';
	return *parser->at++;
}

/* For a list that ends with E. */
static bool has_more(struct rust_parser *parser)
{
	return !parser->has_failed && !accept_tag(parser, 'E');
}

/* A decimal length, and that many bytes. */
static struct rust_name parse_counted(struct rust_parser *parser, bool has_separator)
{
	size_t length = 0;

	parser->has_failed |= !isdigit((unsigned char)*parser->at);
	if (!accept_tag(parser, '0'))
		while (isdigit((unsigned char)*parser->at) && length < INT32_MAX)
			length = length * 10 + (*parser->at++ - '0');
	if (has_separator)
		accept_tag(parser, '_');
	parser->has_failed |= length > (size_t)(parser->end - parser->at);
	if (parser->has_failed)
		return (struct rust_name){"", 0};
	parser->at += length;
	return (struct rust_name){parser->at - length, length};
}

/* Returns the length of an escape such as $LT$ or $u20$, or 0. */
static size_t print_escape(struct rust_parser *parser, const char *text)
{
	static const char *const escapes[][2] = {{"$LT$", "<"}, {"$GT$", ">"}, {"$RF$", "&"},
						 {"$BP$", "*"}, {"$LP$", "("}, {"$RP$", ")"},
						 {"$SP$", "@"}, {"$C$", ","},  {"..", "::"}};

	for (size_t i = 0; i < COUNT_OF(escapes); i++) {
		if (text_starts_with(text, escapes[i][0])) {
			print(parser, escapes[i][1]);
			return strlen(escapes[i][0]);
		}
	}
	if (!text_starts_with(text, "$u") || strspn(text + 2, HEX_DIGITS) != 2 || text[4] != '$')
		return 0;

	char character = (char)strtol(text + 2, NULL, 16);

	if (!isprint((unsigned char)character))
		return 0;
	print_bytes(parser, &character, 1);
	return strlen("$u20$");
}

/* A C++ nested name, whose last part is a hash. */
static void parse_legacy(struct rust_parser *parser)
{
	for (bool is_first = true; !parser->has_failed; is_first = false) {
		struct rust_name part = parse_counted(parser, false);

		if (!is_first && *parser->at == 'E') {
			parser->has_failed |= part.length != HASH_DIGITS + 1 || *part.text != 'h' ||
					      strspn(part.text + 1, HEX_DIGITS) != HASH_DIGITS ||
					      (parser->at[1] && parser->at[1] != '.');
			return;
		}
		print(parser, is_first ? "" : "::");
		for (size_t i = text_starts_with(part.text, "_$"); i < part.length;) {
			size_t length = print_escape(parser, part.text + i);

			if (!length)
				print_bytes(parser, part.text + i, 1);
			i += length ?: 1;
		}
	}
}

static uint64_t parse_base62(struct rust_parser *parser)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	uint64_t value = 0;

	if (accept_tag(parser, '_'))
		return 0;
	while (!parser->has_failed && !accept_tag(parser, '_')) {
		const char *digit = strchr(digits, next_tag(parser));

		parser->has_failed |= !digit;
		value = value * 62 + (digit ? digit - digits : 0);
	}
	return value + 1;
}

static uint64_t parse_optional(struct rust_parser *parser, char tag)
{
	return accept_tag(parser, tag) ? parse_base62(parser) + 1 : 0;
}

/* A name that is not ASCII stays in Punycode. */
static struct rust_name parse_name(struct rust_parser *parser)
{
	accept_tag(parser, 'u');
	return parse_counted(parser, true);
}

typedef void rust_rule(struct rust_parser *parser);

static rust_rule parse_path, parse_type, parse_constant;

/* Every rule is entered through this, which bounds the work and follows back references. */
static void descend(struct rust_parser *parser, rust_rule *rule)
{
	parser->has_failed |= parser->depth >= MAX_DEPTH || ++parser->steps > MAX_STEPS;
	if (parser->has_failed)
		return;
	parser->depth++;
	if (accept_tag(parser, 'B')) {
		uint64_t target = parse_base62(parser);
		const char *resume = parser->at;

		parser->has_failed |= target >= (uint64_t)(resume - parser->start);
		if (!parser->has_failed && !parser->muted) {
			parser->at = parser->start + target;
			descend(parser, rule);
			parser->at = resume;
		}
	} else {
		rule(parser);
	}
	parser->depth--;
}

static void skip(struct rust_parser *parser, rust_rule *rule)
{
	parser->muted++;
	descend(parser, rule);
	parser->muted--;
}

static void parse_fields(struct rust_parser *parser)
{
	char kind = next_tag(parser);

	while (kind != 'U' && has_more(parser)) {
		if (kind == 'S') {
			parse_optional(parser, 's');
			parse_name(parser);
		}
		descend(parser, parse_constant);
	}
}

/* It is only ever skipped. */
static void parse_constant(struct rust_parser *parser)
{
	switch (next_tag(parser)) {
	case 'p':
		break;
	case 'R':
	case 'Q':
		descend(parser, parse_constant);
		break;
	case 'A':
	case 'T':
		while (has_more(parser))
			descend(parser, parse_constant);
		break;
	case 'V':
		descend(parser, parse_path);
		parse_fields(parser);
		break;
	default:
		accept_tag(parser, 'n');
		parser->at += strspn(parser->at, HEX_DIGITS);
		parser->has_failed |= !accept_tag(parser, '_');
	}
}

static void parse_type_list(struct rust_parser *parser)
{
	print(parser, "(");
	for (bool is_first = true; has_more(parser); is_first = false) {
		print(parser, is_first ? "" : ", ");
		descend(parser, parse_type);
	}
	print(parser, ")");
}

static void parse_function_type(struct rust_parser *parser)
{
	parse_optional(parser, 'G');
	accept_tag(parser, 'U');
	if (accept_tag(parser, 'K') && !accept_tag(parser, 'C'))
		parse_name(parser);
	print(parser, "fn");
	parse_type_list(parser);
	skip(parser, parse_type);
}

static void parse_trait_object(struct rust_parser *parser)
{
	parse_optional(parser, 'G');
	for (bool is_first = true; has_more(parser); is_first = false) {
		print(parser, is_first ? "dyn " : " + ");
		descend(parser, parse_path);
		while (accept_tag(parser, 'p')) {
			parse_name(parser);
			skip(parser, parse_type);
		}
	}
	parse_optional(parser, 'L');
}

static void parse_type(struct rust_parser *parser)
{
	static const char *const basic['z' + 1] = {
		['a'] = "i8",  ['b'] = "bool", ['c'] = "char",	['d'] = "f64",	 ['e'] = "str",
		['f'] = "f32", ['h'] = "u8",   ['i'] = "isize", ['j'] = "usize", ['l'] = "i32",
		['m'] = "u32", ['n'] = "i128", ['o'] = "u128",	['p'] = "_",	 ['s'] = "i16",
		['t'] = "u16", ['u'] = "()",   ['v'] = "...",	['x'] = "i64",	 ['y'] = "u64",
		['z'] = "!"};
	static const char *const pointers['z' + 1] = {
		['R'] = "&", ['Q'] = "&mut ", ['P'] = "*const ", ['O'] = "*mut "};
	unsigned char tag = next_tag(parser);

	if (tag <= 'z' && basic[tag]) {
		print(parser, basic[tag]);
	} else if (tag <= 'z' && pointers[tag]) {
		print(parser, pointers[tag]);
		parse_optional(parser, 'L');
		descend(parser, parse_type);
	} else if (tag == 'A' || tag == 'S') {
		print(parser, "[");
		descend(parser, parse_type);
		print(parser, tag == 'A' ? "; _]" : "]");
		if (tag == 'A')
			skip(parser, parse_constant);
	} else if (tag == 'T') {
		parse_type_list(parser);
	} else if (tag == 'F') {
		parse_function_type(parser);
	} else if (tag == 'D') {
		parse_trait_object(parser);
	} else if (tag) {
		parser->at--;
		parse_path(parser);
	}
}

static void parse_nested_path(struct rust_parser *parser)
{
	char space = next_tag(parser), text[64];

	descend(parser, parse_path);

	uint64_t number = parse_optional(parser, 's');
	struct rust_name name = parse_name(parser);

	if (isupper((unsigned char)space)) {
		snprintf(text, sizeof(text), "::{%s#%" PRIu64 "}",
			 space == 'C' ? "closure" : "shim", number);
		print(parser, text);
	} else if (name.length) {
		print(parser, "::");
		print_bytes(parser, name.text, name.length);
	}
}

static void parse_path(struct rust_parser *parser)
{
	char tag = next_tag(parser);

	/* The path of the module that has the implementation. */
	if (tag == 'M' || tag == 'X') {
		parse_optional(parser, 's');
		skip(parser, parse_path);
	}
	switch (tag) {
	case 'C': {
		parse_optional(parser, 's');

		struct rust_name crate = parse_name(parser);

		print_bytes(parser, crate.text, crate.length);
		break;
	}
	case 'M':
		descend(parser, parse_type);
		break;
	case 'X':
	case 'Y':
		print(parser, "<");
		descend(parser, parse_type);
		print(parser, " as ");
		descend(parser, parse_path);
		print(parser, ">");
		break;
	case 'N':
		parse_nested_path(parser);
		break;
	case 'I':
		descend(parser, parse_path);
		while (has_more(parser))
			if (!parse_optional(parser, 'L'))
				skip(parser, accept_tag(parser, 'K') ? parse_constant : parse_type);
		break;
	default:
		parser->has_failed = true;
	}
}

char *demangle_rust(const char *symbol)
{
	bool is_legacy = text_starts_with(symbol, "_ZN");

	if (!is_legacy && !text_starts_with(symbol, "_R"))
		return NULL;

	const char *start = symbol + (is_legacy ? 3 : 2);
	struct rust_parser parser = {.start = start, .at = start, .end = start + strlen(start)};

	if (is_legacy)
		parse_legacy(&parser);
	else
		descend(&parser, parse_path);
	return parser.has_failed || !parser.size ? NULL : alloc_copy(parser.out, parser.size);
}
