#include "capture/stacks/r/code.h"

#include <string.h>

#include "base/hash.h"

#define MAX_SYNTAX_DEPTH 200
/* Fewer words could be there by chance, if the code is from a script that is not known. */
#define LEAST_WORDS 3

struct r_syntax_walk {
	struct r_heap *heap;
	r_word_list words;
	/* One for each `for`. Those of an inner function have the nest 0. */
	ARRAY(struct r_syntax_loop {
		uint64_t nest;
		uint32_t variable;
	})
	loops;
};

struct r_syntax_place {
	int depth;
	uint64_t nest;
	bool is_in_inner_function;
};

uint64_t r_loop_nest(uint64_t outer, uint64_t variable)
{
	return hash_number(outer, variable);
}

static uint32_t word_at(struct r_heap *heap, uint64_t address)
{
	char name[R_NAME_BYTES];

	return r_read_name(heap, address, name) ? r_word(name, strlen(name)) : 0;
}

static uint32_t add_word(struct r_syntax_walk *walk, uint32_t word)
{
	if (word)
		array_push(&walk->words, {word});
	return word;
}

static bool walk_syntax(struct r_syntax_walk *walk, uint64_t address, struct r_syntax_place place);

/* The third item of a `for` is its body. */
static bool walk_items(struct r_syntax_walk *walk, uint64_t list, struct r_syntax_place place,
		       bool is_loop)
{
	struct r_syntax_place body = place;
	struct r_object pair;

	for (int item = 0;; item++) {
		enum r_type type = r_read_object(walk->heap, list, &pair);

		/* The parser gives the first argument of a pipe the type of a call. */
		if (type != R_PAIR && type != R_CALL)
			return type == R_NIL;
		if (is_loop && !item) {
			body.nest = r_loop_nest(place.nest, pair.car);
			array_push(&walk->loops, {place.is_in_inner_function ? 0 : body.nest,
						  word_at(walk->heap, pair.car)});
		}
		add_word(walk, word_at(walk->heap, pair.tag));
		if (!walk_syntax(walk, pair.car, item == 2 ? body : place))
			return false;
		list = pair.cdr;
	}
}

static bool walk_syntax(struct r_syntax_walk *walk, uint64_t address, struct r_syntax_place place)
{
	struct r_object object;
	enum r_type type = r_read_object(walk->heap, address, &object);

	if (type == R_UNREADABLE || ++place.depth > MAX_SYNTAX_DEPTH)
		return false;
	if (type == R_SYMBOL || type == R_STRINGS)
		add_word(walk, word_at(walk->heap, address));
	if (type == R_PAIR)
		return walk_items(walk, address, place, false);
	if (type != R_CALL)
		return true;

	uint32_t head = add_word(walk, word_at(walk->heap, object.car));

	place.is_in_inner_function |= head == R_KEYWORD("function");
	return (head || walk_syntax(walk, object.car, place)) &&
	       walk_items(walk, object.cdr, place, head == R_KEYWORD("for"));
}

static void add_loop_lines(const struct r_syntax_walk *walk, const struct r_token *tokens,
			   struct r_code *code)
{
	uint32_t keyword = R_KEYWORD("for");
	size_t next = 0;

	for (size_t i = 0; i + 1 < walk->words.count && next < walk->loops.count; i++) {
		if (tokens[i].word != keyword)
			continue;

		const struct r_syntax_loop *loop = &walk->loops.items[next++];

		/* The text has the word elsewhere too, or has its loops in another order. */
		if (loop->variable && tokens[i + 1].word != loop->variable)
			break;
		array_push(&code->loops, {loop->nest, tokens[i].line});
	}
	/* A loop that is missing could be the twin of one that is there. */
	if (code->loops.count != walk->loops.count)
		array_free(&code->loops);
}

static void free_walk(struct r_syntax_walk *walk)
{
	array_free(&walk->words);
	array_free(&walk->loops);
}

struct r_code r_code_find(struct r_heap *heap, uint64_t formals, uint64_t expression,
			  const struct r_script_list *scripts)
{
	CLEANUP(free_walk) struct r_syntax_walk walk = {.heap = heap};
	struct r_syntax_place outermost = {0};
	struct r_match match = {0};
	struct r_code code = {0};

	add_word(&walk, formals ? R_KEYWORD("function") : 0);
	if (!scripts->scripts.count || (formals && !walk_syntax(&walk, formals, outermost)) ||
	    !walk_syntax(&walk, expression, outermost) || walk.words.count < LEAST_WORDS)
		return code;
	array_each (script, &scripts->scripts)
		r_script_find(*script, &walk.words, &match);
	if (match.count != 1)
		return code;
	code.script = match.script;
	code.line = match.script->tokens.items[match.first].line;
	code.name = formals ? r_script_function_name(match.script, match.first) : NULL;
	add_loop_lines(&walk, match.script->tokens.items + match.first, &code);
	return code;
}

int32_t r_code_loop_line(const struct r_code *code, uint64_t nest)
{
	int32_t line = 0;

	array_each (loop, &code->loops) {
		if (loop->nest == nest && line)
			return 0;
		if (loop->nest == nest)
			line = loop->line;
	}
	return line;
}

void r_code_free(struct r_code *code)
{
	array_free(&code->loops);
	free(code->name);
	*code = (struct r_code){0};
}
