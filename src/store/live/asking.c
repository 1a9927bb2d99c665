#include "store/live/asking.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text_index.h"
#include "store/live/answer.h"

/* A request that came this close to the nodes' look might reach only some of them. */
#define CLEARANCE_S 0.25
#define FIRST_ANSWER_S 0.6
#define ROUND_S 0.2
#define ROUND_S_PER_MEMBER 0.001
/* From the nodes' first look. Once one has answered, waiting makes its snapshot older. */
#define FIRST_PATIENCE_S 3
#define PATIENCE_AFTER_ANSWER_S 7
#define LAST_PATIENCE_S 13
#define MAX_MEMBERS 100000
#define MAX_TOTAL_BYTES (8LL << 30)

struct asked_member {
	struct live_member id;
	bool is_listed, has_file, has_answered, has_snapshot;
	double as_of_s;
};

struct asking {
	const struct live_question *question;
	struct live_answers *answers;
	int folder;
	struct text_index names;
	ARRAY(struct asked_member) members;
	int64_t request, room;
	double listed_s; /* an answer that is new was written after this */
	double first_answer_s;
};

static double unix_now_s(void)
{
	return seconds(clock_read_ns(CLOCK_REALTIME));
}

static void rest(double duration_s)
{
	usleep(fmax(duration_s, 0) * 1e6);
}

/* Opening it anew makes NFS ask the server for changes. */
static text_list list_names(int folder)
{
	DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	text_list names = {0};

	for (const struct dirent *entry;
	     listing && names.count < 3 * MAX_MEMBERS && (entry = readdir(listing));)
		if (*entry->d_name != '.')
			text_list_add(&names, entry->d_name);
	if (listing)
		closedir(listing);
	return names;
}

static void note_name(struct asking *asking, const char *name)
{
	const char *step = asking->question->step, *dot = strrchr(name, '.') ?: "";
	bool is_member = !strcmp(dot, MEMBER_EXTENSION);
	struct live_member id;

	if (!live_member_parse(&id, name, is_member ? MEMBER_EXTENSION : SNAPSHOT_EXTENSION) ||
	    (step && strcmp(step, id.step) != 0)) {
		live_member_free(&id);
		return;
	}

	size_t number = text_index_add(&asking->names, id.name);

	if (number < asking->members.count)
		live_member_free(&id);
	struct asked_member *member = number < asking->members.count
					      ? &asking->members.items[number]
					      : array_push(&asking->members, {.id = id});

	member->is_listed |= is_member;
	member->has_file |= !is_member;
}

static void list_members(struct asking *asking)
{
	AUTO_TEXT_LIST text_list names = list_names(asking->folder);

	array_each (member, &asking->members)
		member->is_listed = member->has_file = false;
	array_each (name, &names)
		note_name(asking, *name);
}

/* Root may be asking, and the folder's owner may have put anything there. */
static int open_owned(const struct asking *asking, const char *name, int mode, struct stat *status)
{
	int file =
		openat(asking->folder, name, mode | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (file >= 0 && !fstat(file, status) && S_ISREG(status->st_mode) &&
	    status->st_uid == asking->question->owner)
		return file;
	close_descriptor(&file);
	return -1;
}

/* Returns the time until the nodes look, or NAN. */
static double send_request(struct asking *asking)
{
	double busy_s = live_spread_s(asking->members.count) + 2 * CLEARANCE_S;
	struct stat status;

	rest(busy_s - fmod(unix_now_s() + CLEARANCE_S, LIVE_POLL_S));

	AUTO_CLOSE int file = open_owned(asking, LIVE_REQUEST, O_WRONLY | O_APPEND, &status);

	asking->listed_s = unix_now_s();
	asking->first_answer_s = INFINITY;
	if (file < 0 || write(file, "\n", 1) != 1)
		return NAN;
	asking->request = status.st_size + 1;
	array_each (member, &asking->members)
		member->has_answered = false;
	return LIVE_POLL_S - fmod(unix_now_s(), LIVE_POLL_S);
}

static char *snapshot_path(const struct asking *asking, const struct asked_member *member)
{
	return alloc_printf("%s/%td.whorl", asking->answers->temporary,
			    member - asking->members.items);
}

/* It is made late, so that a command that is interrupted while it waits leaves nothing. */
static bool make_temporary(struct live_answers *answers)
{
	const char *parent = *(getenv("TMPDIR") ?: "") ? getenv("TMPDIR") : "/tmp";
	AUTO_FREE char *path = alloc_printf("%s/whorl-live-XXXXXX", parent);

	if (!answers->temporary && mkdtemp(path))
		answers->temporary = TAKE(path);
	return answers->temporary;
}

static bool copy_snapshot(struct asking *asking, const struct asked_member *member, int file)
{
	if (!make_temporary(asking->answers))
		return false;

	AUTO_FREE char *path = snapshot_path(asking, member);
	AUTO_CLOSE int copy = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	int64_t allowed = MIN(asking->room, MAX_SNAPSHOT_BYTES), room = allowed;
	bool is_copied = copy >= 0 && answer_expand(file, copy, &room);

	asking->room -= allowed - room;
	if (!is_copied)
		unlink(path);
	return is_copied;
}

static void take_answer(struct asking *asking, struct asked_member *member)
{
	static const char *const failures[ANSWER_OUTCOME_COUNT] = {
		[ANSWER_HAS_SNAPSHOT] = "its snapshot is damaged, or TMPDIR has no room for it",
		[ANSWER_NOT_SAVED] = "its recorder does not respond",
		[ANSWER_TOO_LARGE] = "it lacks the memory or the disk space for a snapshot"};
	AUTO_FREE char *name = alloc_printf("%s" SNAPSHOT_EXTENSION, member->id.name);
	AUTO_CLOSE int file = open_owned(asking, name, O_RDONLY, &(struct stat){0});
	struct answer_header header;

	if (file < 0 || !answer_read_header(file, &header) || header.request < asking->request)
		return;
	member->has_answered = true;
	asking->first_answer_s = fmin(asking->first_answer_s, clock_now_s());
	if (header.outcome == ANSWER_HAS_SNAPSHOT) {
		member->has_snapshot = copy_snapshot(asking, member, file);
		member->as_of_s = asking->listed_s - header.lag_ms / 1e3;
	}
	if (!member->has_snapshot)
		log_warning("skipping step %s on %s: %s", member->id.step, member->id.node,
			    failures[header.outcome]);
}

/* Returns whether any is still awaited. */
static bool take_answers(struct asking *asking)
{
	double now_s = unix_now_s();
	bool awaits = false;

	list_members(asking);
	array_each (member, &asking->members) {
		if (member->has_file && !member->has_answered)
			take_answer(asking, member);
		awaits |= member->is_listed && !member->has_answered;
	}
	asking->listed_s = now_s;
	return awaits;
}

/* Returns whether a recording has joined too late for this request, while another answered it. */
static bool await_answers(struct asking *asking, double look_s, bool may_repeat)
{
	const struct live_question *question = asking->question;
	bool has_checked = false;

	rest(look_s - CLEARANCE_S - clock_now_s());
	/* No answer comes this early, unless a node's clock is off. */
	if (!take_answers(asking))
		return false;

	size_t asked = asking->members.count;

	rest(look_s + FIRST_ANSWER_S - clock_now_s());
	while (take_answers(asking)) {
		double waited_s = clock_now_s() - look_s;
		bool has_any = isfinite(asking->first_answer_s), awaits_asked = false;

		for (size_t i = 0; i < asked; i++)
			awaits_asked |= asking->members.items[i].is_listed &&
					!asking->members.items[i].has_answered;
		if (!awaits_asked && may_repeat)
			return true;
		if (waited_s > LAST_PATIENCE_S ||
		    clock_now_s() > asking->first_answer_s + PATIENCE_AFTER_ANSWER_S)
			break;
		if (!has_any && !has_checked && waited_s > FIRST_PATIENCE_S) {
			has_checked = true;
			if (question->has_ended && question->has_ended(question->context))
				break;
		}
		rest(fmin(ROUND_S + ROUND_S_PER_MEMBER * asked, 1));
	}
	return false;
}

static void gather(struct asking *asking, double asked_s)
{
	struct live_answers *answers = asking->answers;
	AUTO_TEXT_INDEX struct text_index silent = {0};

	array_each (member, &asking->members) {
		if (member->has_snapshot) {
			array_push(&answers->snapshots, {snapshot_path(asking, member)});
			answers->as_of_s = fmin(answers->as_of_s, fmax(member->as_of_s, asked_s));
		} else if (member->is_listed &&
			   text_index_add(&silent, member->id.node) == answers->silent.count) {
			text_list_add(&answers->silent, member->id.node);
		}
	}
}

static void asking_free(struct asking *asking)
{
	array_each (member, &asking->members)
		live_member_free(&member->id);
	array_free(&asking->members);
	text_index_free(&asking->names);
	close_descriptor(&asking->folder);
}

void live_ask(const struct live_question *question, struct live_answers *answers)
{
	CLEANUP(asking_free)
	struct asking asking = {question, answers,
				live_folder_open(question->folder, question->owner),
				.room = MAX_TOTAL_BYTES};
	double asked_s = answers->as_of_s = unix_now_s();

	list_members(&asking);
	if (!asking.members.count)
		return;
	/* Snapshots of different moments would make one node seem idle. */
	for (bool is_first = true;; is_first = false) {
		double wait_s = send_request(&asking);

		if (isnan(wait_s) || !await_answers(&asking, clock_now_s() + wait_s, is_first))
			break;
	}
	list_members(&asking);
	answers->as_of_s = unix_now_s();
	gather(&asking, asked_s);
}

void live_answers_free(struct live_answers *answers)
{
	array_each (path, &answers->snapshots)
		unlink(*path);
	if (answers->temporary)
		rmdir(answers->temporary);
	free(answers->temporary);
	text_list_free(&answers->snapshots);
	text_list_free(&answers->silent);
	*answers = (struct live_answers){0};
}

void live_folder_clear(const char *path, uid_t owner)
{
	AUTO_CLOSE int folder = live_folder_open(path, owner);
	AUTO_TEXT_LIST text_list names = list_names(folder);

	array_each (name, &names)
		unlinkat(folder, *name, 0);
	if (folder >= 0)
		rmdir(path);
}
