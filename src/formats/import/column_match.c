/*
 * Finds the cheapest match by dynamic programming. A state is a column and the number of extra
 * tokens that the columns before it consumed.
 */
#include "formats/import/column_match.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "formats/import/contents.h"

#define MOST_EXTRA_TOKENS 2048
#define LONGEST_KNOWN_WORD 64
/* An untypical cell always costs more than any number of separators in unlikely columns. */
#define ODD_CELL_COST (4 * MOST_EXTRA_TOKENS)
#define UNREACHED INT_MAX

struct match_state {
	int cost;
	size_t from[2]; /* the lowest and highest predecessor among the cheapest */
};

static bool allows(const struct dialect *dialect, const struct cells *cells, size_t column,
		   size_t first, size_t end)
{
	struct text_span cell = cells_span(cells, first, end);
	bool is_truncated = dialect->widths.count && cell.start < cell.end && cell.end[-1] == '+';

	return is_truncated ||
	       content_allows(dialect->columns.items[column].content, cell, dialect->importer);
}

bool match_is_exact(const struct dialect *dialect, const struct cells *cells)
{
	if (cells->is_quote_open || cells->tokens.count != dialect->columns.count)
		return false;
	for (size_t i = 0; i < dialect->columns.count; i++)
		if (!allows(dialect, cells, i, i, i + 1))
			return false;
	return true;
}

bool match_starts_row(const struct dialect *dialect, const struct cells *cells)
{
	bool has_id = false;

	for (size_t i = 0; i < MIN(dialect->columns.count, cells->tokens.count); i++) {
		enum content content = dialect->columns.items[i].content;
		struct text_span cell = cells_span(cells, i, i + 1);

		if (content >= CONTENT_TAGGED_NAME)
			return has_id;
		if (!allows(dialect, cells, i, i, i + 1))
			return false;
		has_id |= content == CONTENT_JOB_ID ||
			  (!i && content == CONTENT_FIGURE && cell.start < cell.end);
	}
	return false;
}

static const char *word_key(char key[2 * LONGEST_KNOWN_WORD], const struct dialect_column *column,
			    struct text_span cell)
{
	snprintf(key, 2 * (size_t)LONGEST_KNOWN_WORD, "%s %.*s", column->name,
		 (int)MIN(cell.end - cell.start, LONGEST_KNOWN_WORD), cell.start);
	return key;
}

void matcher_learn(struct column_matcher *matcher, const struct dialect *dialect,
		   const struct cells *cells)
{
	char key[2 * LONGEST_KNOWN_WORD];

	for (size_t i = 0; i < dialect->columns.count; i++) {
		struct text_span cell = cells_span(cells, i, i + 1);

		if (dialect->columns.items[i].content == CONTENT_KNOWN_WORD &&
		    cell.start < cell.end)
			text_index_add(&matcher->known_words,
				       word_key(key, &dialect->columns.items[i], cell));
	}
}

struct match_search {
	const struct column_matcher *matcher;
	const struct dialect *dialect;
	const struct cells *cells;
	size_t extra;
	bool weighs_columns;
};

static bool seldom_has_separator(const struct dialect_column *column)
{
	return column->content == CONTENT_TEXT || column->content == CONTENT_PATH;
}

static int cost_of(const struct match_search *search, size_t index, size_t first, size_t end)
{
	const struct dialect_column *column = &search->dialect->columns.items[index];
	struct text_span cell = cells_span(search->cells, first, end);
	char key[2 * LONGEST_KNOWN_WORD];
	bool is_odd = column->content == CONTENT_KNOWN_WORD
			      ? !text_index_has(&search->matcher->known_words,
						word_key(key, column, cell))
			      : !content_is_usual(column->content, cell);
	bool lacks_time = (cell.start == cell.end || !isdigit((unsigned char)*cell.start)) &&
			  column->number >= 0 &&
			  search->dialect->importer->time_columns & COLUMN_BIT(column->number);
	bool is_rare = search->weighs_columns && seldom_has_separator(column);

	/* Prefer to take a token that looks like KEY=VALUE into a list of pairs. */
	if (column->content == CONTENT_PAIRS)
		return -ODD_CELL_COST * (int)(end - first - (cell.start == cell.end));
	return (is_odd || lacks_time) * ODD_CELL_COST + is_rare * (int)(end - first - 1);
}

static void advance(const struct match_search *search, size_t column,
		    const struct match_state *before, struct match_state *after)
{
	size_t most = content_most_separators(search->dialect->columns.items[column].content,
					      search->dialect->separator);

	for (size_t from = 0; from <= search->extra; from++) {
		for (size_t to = from;
		     before[from].cost != UNREACHED && to <= search->extra && to - from <= most;
		     to++) {
			if (!allows(search->dialect, search->cells, column, column + from,
				    column + to + 1))
				continue;

			int cost = before[from].cost +
				   cost_of(search, column, column + from, column + to + 1);

			if (cost < after[to].cost)
				after[to] = (struct match_state){cost, {from, from}};
			else if (cost == after[to].cost)
				after[to].from[1] = from;
		}
	}
}

/* Traces back the two outermost cheapest paths, and checks if they differ in a used column. */
static enum match_result trace(struct column_matcher *matcher, const struct match_search *search,
			       const struct match_state *states)
{
	const struct dialect *dialect = search->dialect;
	size_t left = search->extra, right = search->extra, chosen = 0, rival = 0;
	bool matters = false;

	matcher->firsts.items[dialect->columns.count] = dialect->columns.count + left;
	for (size_t column = dialect->columns.count; column-- > 0;) {
		const struct match_state *row = states + (column + 1) * (search->extra + 1);
		size_t left_from = row[left].from[0], right_from = row[right].from[1];
		int number = dialect->columns.items[column].number;

		matters |= (left != right || left_from != right_from) && number >= 0 &&
			   !(dialect->importer->hint_columns & COLUMN_BIT(number));
		chosen = left - left_from > right - right_from ? column : chosen;
		rival = left - left_from < right - right_from ? column : rival;
		left = left_from;
		right = right_from;
		matcher->firsts.items[column] = column + left;
	}
	if (!matters)
		return MATCH_CERTAIN;
	matcher->chosen = chosen;
	matcher->rival = rival;
	return MATCH_AMBIGUOUS;
}

static enum match_result solve(struct column_matcher *matcher, const struct match_search *search)
{
	size_t width = search->dialect->columns.count, stride = search->extra + 1;
	AUTO_FREE struct match_state *states = alloc_zeroed((width + 1) * stride, sizeof(*states));

	for (size_t i = 1; i < (width + 1) * stride; i++)
		states[i].cost = UNREACHED;
	for (size_t column = 0; column < width; column++)
		advance(search, column, states + column * stride, states + (column + 1) * stride);
	if (states[(width + 1) * stride - 1].cost == UNREACHED)
		return MATCH_NONE;
	return trace(matcher, search, states);
}

enum match_result match_columns(struct column_matcher *matcher, const struct dialect *dialect,
				const struct cells *cells)
{
	size_t width = dialect->columns.count, count = cells->tokens.count;
	struct match_search search = {matcher, dialect, cells, count - width, false};

	matcher->firsts.count = 0;
	for (size_t i = 0; i <= width; i++)
		array_push(&matcher->firsts, {i});
	if (count <= width || dialect->widths.count)
		return match_is_exact(dialect, cells) ? MATCH_CERTAIN : MATCH_NONE;
	if (cells->is_quote_open || search.extra > MOST_EXTRA_TOKENS)
		return MATCH_NONE;

	enum match_result match = solve(matcher, &search);

	if (match != MATCH_AMBIGUOUS)
		return match;
	search.weighs_columns = true;
	if (solve(matcher, &search) == MATCH_AMBIGUOUS)
		return MATCH_AMBIGUOUS;
	if (seldom_has_separator(&dialect->columns.items[matcher->chosen])) {
		size_t rival = matcher->chosen;

		matcher->chosen = matcher->rival;
		matcher->rival = rival;
	}
	return MATCH_LIKELY;
}

void matcher_free(struct column_matcher *matcher)
{
	array_free(&matcher->firsts);
	text_index_free(&matcher->known_words);
}
