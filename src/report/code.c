#include "report/code.h"

#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/code/function_names.h"
#include "analysis/code/paths.h"
#include "base/text.h"
#include "base/units.h"

#define LABEL_COLUMNS 10
#define ROOM (PAGE_COLUMNS - LABEL_COLUMNS)
#define SHORTEST_NAME 12
#define SHORTEST_CALL 14
#define LONGEST_PROGRAM 16
#define LONGEST_RANKS 24
#define TOP_FUNCTIONS 3
#define SMALLEST_SHARE 0.005
#define OF_MPI_TIME " of MPI time"
#define MOSTLY 0.5
#define NOTABLE_INTERPRETING 0.2
#define FEWEST_POSITION_LINES 4
#define MOST_POSITION_LINES 8
/* A running thread that has stayed in one place for less is just passing through. */
#define NOTABLE_STAY_S 1

static char *fitting_name(const char *name, size_t columns)
{
	AUTO_FREE char *brief = function_brief_name(name ?: "?");
	const char *start = brief;

	for (const char *scope; text_columns(start) > columns && (scope = strstr(start, "::"));)
		start = scope + strlen("::");
	return text_abridged(start, MAX(columns, SHORTEST_NAME));
}

/* Versions, hashes and ABI tags only make a library's name longer. */
static char *library_name(const char *object)
{
	const char *dot = strchr(object, '.'), *suffix = strstr(object, ".so");

	if (!suffix)
		return alloc_string(object);
	return alloc_copy(object, strcspn(object, dot == suffix ? "." : ".-"));
}

/* The last two scopes, such as a class and its method, which mean little apart. */
static const char *inner_scopes(const char *name)
{
	const char *last = name;

	for (const char *scope; (scope = strstr(last, "::")); last = scope + strlen("::"))
		name = last;
	return name;
}

/* NULL if there is nothing to add to the name. */
static char *where(const struct fingerprint_place *place)
{
	const char *name = place->name ?: "";

	if (place->file && place->line > 0)
		return alloc_printf("%s:%.0f", basename(place->file), place->line);
	if (place->file || !place->object)
		return place->file ? alloc_string(basename(place->file)) : NULL;
	if (!strcmp(name, place->object))
		return *name == '[' ? NULL : alloc_string("no symbols");
	if (text_starts_with(name, place->object) && name[strlen(place->object)] == '+')
		return NULL;
	return library_name(place->object);
}

char *code_line_label(const struct fingerprint_place *place, size_t columns)
{
	if (!place->file || !(place->line > 0))
		return code_label(place, columns);

	AUTO_FREE char *whole = where(place);
	size_t around = SHORTEST_NAME + strlen(" ()");
	AUTO_FREE char *site = text_abridged(whole, MAX(columns, around + SHORTEST_NAME) - around);
	size_t taken = text_columns(site) + strlen(" ()");
	AUTO_FREE char *name = fitting_name(place->name, columns - MIN(taken, columns));

	return alloc_printf("%s (%s)", name, site);
}

char *code_label(const struct fingerprint_place *place, size_t columns)
{
	if (place->object && strstr(place->name ?: "", UNKNOWN_ADDRESS)) {
		AUTO_FREE char *library = library_name(place->object);
		AUTO_FREE char *label = alloc_printf("%s (process too brief)", library);

		return text_abridged(label, MAX(columns, SHORTEST_NAME));
	}

	AUTO_FREE char *site = where(place), *brief = function_brief_name(place->name ?: "?");
	size_t taken = site ? text_columns(site) + strlen(" ()") : 0;

	if (!site || taken + text_columns(inner_scopes(brief)) > columns)
		return fitting_name(brief, columns);

	AUTO_FREE char *name = fitting_name(brief, columns - taken);

	return alloc_printf("%s (%s)", name, site);
}

/* Takes over `more`, and appends it if the line still fits. */
static bool extend(char **line, size_t columns, char *more)
{
	AUTO_FREE char *tail = more;
	AUTO_FREE char *longer = alloc_printf("%s%s", *line, tail);

	if (text_columns(longer) > columns)
		return false;
	free(*line);
	*line = TAKE(longer);
	return true;
}

static void extend_with_place(char **line, const char *words, const struct fingerprint_place *place)
{
	size_t taken = text_columns(*line) + strlen(words);

	if (!place->name || taken + SHORTEST_NAME > ROOM)
		return;

	AUTO_FREE char *label = code_label(place, ROOM - taken);

	extend(line, ROOM, alloc_printf("%s%s", words, label));
}

static void add_line(struct page *page, const char *label, const char *text)
{
	page_line(page, STYLE_PLAIN, "%-*s%s", LABEL_COLUMNS, label, text);
}

static size_t count_hot_spots(const struct fingerprint *fingerprint)
{
	const struct fingerprint_hot_spot_list *spots = &fingerprint->stacks.hot_spots;
	size_t count = 0;

	while (count < MIN(spots->count, TOP_FUNCTIONS) &&
	       spots->items[count].share >= SMALLEST_SHARE)
		count++;
	return count;
}

static char *hot_spot_line(const struct fingerprint_hot_spot *spot)
{
	if (text_is_in(spot->name, NAME_LIST(OPENMP_WAITING)))
		return alloc_printf("OpenMP threads waiting between regions or at their ends %s",
				    SHARE_TEXT(spot->share));

	struct fingerprint_place place = {spot->name, spot->object, spot->file, spot->line, NAN};
	bool has_more = spot->callee.name || spot->caller.name;
	AUTO_FREE char *brief = function_brief_name(spot->name ?: "?");
	size_t most = ROOM - strlen(" 100%"),
	       shared = MAX(ROOM * 3 / 5, text_columns(inner_scopes(brief)));
	AUTO_FREE char *label = code_label(&place, has_more ? MIN(shared, most) : most);
	char *line = alloc_printf("%s %s", label, SHARE_TEXT(spot->share));

	/* A library's function says less than the user's line that called it. */
	extend_with_place(&line,
			  spot->caller.share >= 0.95 * spot->share ? ", from " : ", mostly from ",
			  &spot->caller);
	extend_with_place(&line, ", mostly in ", &spot->callee);
	if (spot->interpreted_share >= MOSTLY * spot->share)
		extend(&line, ROOM, alloc_string(", mostly interpreted"));
	return line;
}

static void add_hot_spots(struct page *page, const struct fingerprint *fingerprint, size_t room)
{
	const struct fingerprint_hot_spot *spots = fingerprint->stacks.hot_spots.items;
	size_t count = count_hot_spots(fingerprint);
	AUTO_FREE char *joined = alloc_string("");

	for (size_t i = 0; i < count && count <= room; i++) {
		AUTO_FREE char *line = hot_spot_line(&spots[i]);

		add_line(page, i ? "" : "Functions", line);
	}
	if (count <= room || !room)
		return;
	for (size_t i = 0; i < count; i++) {
		size_t columns = (ROOM - text_columns(joined)) / (count - i);
		AUTO_FREE char *name = fitting_name(spots[i].name, columns - strlen(", 100%"));

		extend(&joined, ROOM,
		       alloc_printf("%s%s %s", i ? ", " : "", name, SHARE_TEXT(spots[i].share)));
	}
	add_line(page, "Functions", joined);
}

static void add_python(struct page *page, const struct fingerprint *fingerprint)
{
	const struct fingerprint_stacks *stacks = &fingerprint->stacks;
	const char *absence = fingerprint_reason(fingerprint, stacks.python_share);

	if (stacks->interpreted_share >= NOTABLE_INTERPRETING)
		page_line(page, STYLE_PLAIN,
			  "%-*s%s of the time is interpreted Python, not compiled code",
			  LABEL_COLUMNS, "Python", SHARE_TEXT(stacks->interpreted_share));
	if (absence && isnan(stacks->python_share) && stacks->interpreted_share >= 0) {
		AUTO_FREE char *text = alloc_printf("no Python frames: %s", absence);

		page_paragraph(page, STYLE_PLAIN,
			       stacks->interpreted_share >= NOTABLE_INTERPRETING ? "          "
										 : "Python    ",
			       text);
	}
}

/* The shares are of MPI's time, since those of the ranks' would seem to differ from the functions'.
 */
static void add_mpi_calls(struct page *page, const struct fingerprint *fingerprint)
{
	AUTO_FREE char *line = alloc_string("");

	array_each (call, &fingerprint->mpi.calls) {
		double share = call->share / fingerprint->mpi.time_share;

		if (!(call->share >= SMALLEST_SHARE && share <= 1.01) ||
		    !extend(&line, ROOM - strlen(OF_MPI_TIME),
			    alloc_printf("%s%s %s", *line ? ", " : "", call->name ?: "?",
					 SHARE_TEXT(fmin(share, 1)))))
			break;
	}
	if (*line && extend(&line, ROOM, alloc_string(OF_MPI_TIME)))
		add_line(page, "MPI calls", line);
}

/* As in "ranks 0-2,5". */
static char *ranks_text(const number_list *ranks)
{
	char *text = alloc_printf("rank%s ", PLURAL(ranks->count));

	for (size_t first = 0, last; first < ranks->count; first = last + 1) {
		for (last = first;
		     last + 1 < ranks->count && ranks->items[last + 1] == ranks->items[last] + 1;)
			last++;
		if (!extend(&text, LONGEST_RANKS,
			    alloc_printf(last > first ? "%s%.0f-%.0f" : "%s%.0f", first ? "," : "",
					 ranks->items[first], ranks->items[last]))) {
			free(text);
			return alloc_printf("%zu ranks", ranks->count);
		}
	}
	return text;
}

static char *threads_text(const struct fingerprint_position *position)
{
	if (position->ranks.count)
		return ranks_text(&position->ranks);

	AUTO_FREE char *program = text_abridged(position->program ?: "?", LONGEST_PROGRAM);

	return position->tids.count == 1
		       ? alloc_printf("%s[%.0f]", program, position->tids.items[0])
		       : alloc_printf("%zu threads of %s", position->tids.count, program);
}

/* A call leaves room for the line that made it, which is what the user can change. */
static size_t call_columns(const struct fingerprint_place *call, size_t columns)
{
	const struct fingerprint_place *caller = call + 1;
	AUTO_FREE char *brief = function_brief_name(call->name ?: "?");
	size_t least = MIN(text_columns(brief), SHORTEST_CALL) + strlen(" < ");

	if (!caller->file || columns < least + SHORTEST_NAME)
		return columns / 2;

	AUTO_FREE char *label = code_label(caller, columns - least);

	return columns - MIN(text_columns(label) + strlen(" < "), columns);
}

/* The first frame that has a line shows it. `shown` counts the frames that fitted. */
static char *position_line(const struct fingerprint_position *position, size_t *shown)
{
	AUTO_FREE char *threads = threads_text(position);
	const char *time = SECONDS_TEXT(position->duration_s);
	AUTO_FREE char *state = position->is_waiting.is_true ? alloc_printf(", waiting %s", time)
				: position->duration_s >= NOTABLE_STAY_S
					? alloc_printf(", there for %s", time)
					: alloc_string(", running");
	char *line = alloc_printf("%s:", threads);
	size_t room = ROOM - MIN(strlen(state), ROOM / 2);
	bool has_line = false;

	array_each (frame, &position->frames) {
		const char *joint = frame == position->frames.items ? " " : " < ";
		size_t taken = text_columns(line) + strlen(joint), left = room - MIN(taken, room);
		bool is_last = frame + 1 == position->frames.items + position->frames.count;
		AUTO_FREE char *label =
			has_line || !frame->file
				? fitting_name(frame->name, has_line || is_last
								    ? left
								    : call_columns(frame, left))
				: code_label(frame, left);

		if ((has_line && strstr(label, "...")) ||
		    !extend(&line, room, alloc_printf("%s%s", joint, label)))
			break;
		has_line |= frame->file != NULL;
		++*shown;
	}
	extend(&line, SIZE_MAX, TAKE(state));
	return line;
}

static void add_position(struct page *page, const char *label,
			 const struct fingerprint_position *position, bool may_continue)
{
	size_t shown = 0;
	AUTO_FREE char *line = position_line(position, &shown), *callers = alloc_string("");

	add_line(page, label, line);
	for (; may_continue && shown < position->frames.count; shown++) {
		AUTO_FREE char *name = fitting_name(position->frames.items[shown].name, ROOM / 2);

		if (!extend(&callers, ROOM,
			    alloc_printf("%s%s", *callers ? " < " : "  called from ", name)))
			break;
	}
	if (*callers)
		add_line(page, "", callers);
}

/* What a finished job left running is no news, and helpers matter only if nothing else is alive. */
static size_t count_positions(const struct fingerprint *fingerprint)
{
	const struct fingerprint_position_list *positions = &fingerprint->stacks.positions;
	size_t count = 0;

	if (fingerprint->exit_code == 0)
		return 0;
	array_each (position, positions)
		count += !position->is_helper.is_true;
	return count ?: positions->count;
}

static void add_positions(struct page *page, const struct fingerprint *fingerprint, size_t room)
{
	const struct fingerprint_stacks *stacks = &fingerprint->stacks;
	const char *label = fingerprint->job.state == JOB_RUNNING ? "Now" : "Last seen";
	size_t count = count_positions(fingerprint),
	       shown = count > room && room ? room - 1 : MIN(count, room);

	for (size_t i = 0; i < shown; i++)
		add_position(page, i ? "" : label, &stacks->positions.items[i], 2 * count <= room);
	if (shown < count && shown)
		page_line(page, STYLE_FAINT,
			  "%*s%.0f more stacks: see `whorl report --format json`", LABEL_COLUMNS,
			  "", fmax(stacks->position_count, count) - shown);
}

size_t code_fewest_lines(const struct fingerprint *fingerprint)
{
	return MIN(count_positions(fingerprint), FEWEST_POSITION_LINES) +
	       (count_hot_spots(fingerprint) > 0);
}

size_t code_wanted_lines(const struct fingerprint *fingerprint)
{
	CLEANUP(page_free) struct page notes = {0};

	add_python(&notes, fingerprint);
	add_mpi_calls(&notes, fingerprint);
	return MIN(count_positions(fingerprint), FEWEST_POSITION_LINES) +
	       count_hot_spots(fingerprint) + notes.lines.count;
}

void code_add(struct page *page, const struct fingerprint *fingerprint, size_t room)
{
	CLEANUP(page_free) struct page notes = {0}, positions = {0};
	size_t spots = count_hot_spots(fingerprint), fewest_spots = MIN(MIN(spots, 1), room);

	add_python(&notes, fingerprint);
	add_mpi_calls(&notes, fingerprint);

	/* Each stack's first line comes before the other lines, and its second after them. */
	size_t spare = room - MIN(spots + notes.lines.count, room);
	size_t of_stacks = MIN(MAX(spare, count_positions(fingerprint)), MOST_POSITION_LINES);

	add_positions(&positions, fingerprint, MIN(of_stacks, room - fewest_spots));
	room -= positions.lines.count;
	while (notes.lines.count > room - fewest_spots)
		free(notes.lines.items[--notes.lines.count].text);
	add_hot_spots(page, fingerprint, room - notes.lines.count);
	page_append(page, &notes);
	page_append(page, &positions);
}
