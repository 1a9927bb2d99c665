#include "store/live/answering.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/message.h"
#include "capture/live_files.h"
#include "capture/live_helper.h"
#include "host/schedulers/slurm.h"
#include "model/folding.h"
#include "model/merge/input.h"
#include "model/merge/snapshot.h"
#include "store/isolated_analysis.h"
#include "store/live/answer.h"
#include "store/live/running_summary.h"

#define JOINING_S_PER_NODE 0.005
#define MAX_JOINING_S 10
#define MIN_SUMMARY_S 10
#define MAX_SUMMARY_S 900
#define SUMMARY_S_PER_NODE 0.1
#define SUMMARY_S_PER_COST 1000
#define SUMMARY_PATHS 10000
/* For clocks that differ, and a file server that stalls. */
#define EXPIRY_MARGIN_S 120
/* The recorder gets this long to name the code that the job has reached since its last batch. */
#define NAMING_S 0.6
#define SAVE_TIMEOUT_MS 3000
/* Nobody waits for an answer for longer. */
#define ANSWER_LIFE_S 30
#define MAX_WORKER_BYTES (256 << 20)

struct answering {
	const char *spooled;
	const struct libraries *libraries;
	char *summary;
	struct live_member member;
	double nodes, node, started_s;
	double phase; /* from 0 to 1: it spreads the nodes' calls over time */
	int folder, request;
	int64_t answered;	      /* the last request */
	double answered_s, summary_s; /* when the answer was written, or 0; when the next is due */
};

static double unix_now_s(void)
{
	return seconds(clock_read_ns(CLOCK_REALTIME));
}

/* Also drops a late reply of the recorder. */
static void rest(double duration_s)
{
	for (double end_s = clock_now_s() + duration_s; clock_now_s() < end_s;)
		if (descriptor_await(STDIN_FILENO, ceil(fmax(end_s - clock_now_s(), 0) * 1000)) &&
		    recv(STDIN_FILENO, &(char){0}, 1, MSG_DONTWAIT) <= 0)
			_exit(EXIT_SUCCESS);
}

/*
 * The work runs in a process that exits before it would fill the job's memory. It writes to memory,
 * so only the helper itself can leave a file behind. Returns that descriptor, or -1.
 */
static int work(const struct answering *live, bool (*task)(const struct answering *, int output),
		double *cost_s)
{
	int output = memfd_create("answer", MFD_CLOEXEC), status = 1;
	pid_t worker = output < 0 ? -1 : fork();
	struct rusage usage = {0};

	if (!worker) {
		struct memory_limit limit;

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		memory_limit_init(&limit, &(struct error){0});
		isolated_limit_heap(MIN(MAX(limit.headroom.free_bytes / 2, 0), MAX_WORKER_BYTES));
		_exit(!task(live, output));
	}
	if (worker > 0)
		wait4(worker, &status, 0, &usage);
	*cost_s = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
		  (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
	if (!status && !lseek(output, 0, SEEK_SET))
		return output;
	close_descriptor(&output);
	return -1;
}

/* Readers see a whole file or none. `name` is relative to the job's folder, or absolute. */
static void put_file(const struct answering *live, const char *extension, const char *name,
		     const struct answer_header *header, int content)
{
	AUTO_FREE char *draft = alloc_printf("%s%s~", live->member.name, extension);
	int file = openat(live->folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	ssize_t sent =
		file < 0 || (header && !answer_write_header(file, *header)) ? -1 : content >= 0;

	while (sent > 0)
		sent = sendfile(file, content, NULL, INT32_MAX);
	if ((file >= 0 && close(file)) || sent || renameat(live->folder, draft, live->folder, name))
		unlinkat(live->folder, draft, 0);
}

double answering_summary_interval_s(double age_s, double nodes, double cost_s)
{
	double least_s =
		fmax(MIN_SUMMARY_S, fmax(nodes * SUMMARY_S_PER_NODE, cost_s * SUMMARY_S_PER_COST));

	return fmin(fmax(age_s / 2, least_s), MAX_SUMMARY_S);
}

/* One summary may be missed. */
static double expiry_s(const struct answering *live, double cost_s)
{
	return unix_now_s() + EXPIRY_MARGIN_S +
	       2 * answering_summary_interval_s(clock_now_s() - live->started_s, live->nodes,
						cost_s);
}

static bool write_text(int output, char *text)
{
	AUTO_FREE char *owned = text;

	return write(output, owned, strlen(owned)) == (ssize_t)strlen(owned);
}

/* The process exits next, so nothing is freed. */
static bool summarise(const struct answering *live, int output)
{
	struct profile *profile = folding_read(live->spooled, SUMMARY_PATHS, &(struct error){0});
	const struct fingerprint *fingerprint =
		profile ? analysis_fingerprint(profile, live->libraries) : NULL;
	double cost_s = seconds(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));

	return fingerprint &&
	       write_text(output, running_summary_text(fingerprint, expiry_s(live, cost_s)));
}

/* Without figures, the file still lets a request find the job. */
static bool summarise_nothing(const struct answering *live, int output)
{
	return write_text(output, running_summary_text(NULL, expiry_s(live, 0)));
}

static void put_summary(struct answering *live)
{
	double cost_s;
	AUTO_CLOSE int text = work(live, summarise, &cost_s);

	if (text < 0)
		text = work(live, summarise_nothing, &(double){0});
	if (text >= 0)
		put_file(live, RUNNING_EXTENSION, live->summary, NULL, text);
	/* Each node has its own pace, so that a large job's writes drift apart. */
	live->summary_s = clock_now_s() +
			  (1 - live->phase / 4) *
				  answering_summary_interval_s(clock_now_s() - live->started_s,
							       live->nodes, cost_s);
}

static bool take_snapshot(const struct answering *live, int output)
{
	AUTO_FREE char *path = live_files_scratch(live->spooled);
	AUTO_FREE char *journal = alloc_printf("%s-journal", path);
	AUTO_CLOSE int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct stat status;

	unlink(journal);

	bool is_taken = file >= 0 &&
			snapshot_write(live->spooled, snapshot_limits_for(live->nodes, live->node),
				       path, &(struct error){0}) &&
			!fstat(file, &status) && status.st_size <= MAX_SNAPSHOT_BYTES &&
			answer_compress(file, output);

	unlink(path);
	return is_taken;
}

static bool tell_recorder(enum live_message message)
{
	return message_send(STDIN_FILENO, &(char){message}, 1, NULL);
}

static void remove_answer(struct answering *live)
{
	AUTO_FREE char *name = alloc_printf("%s" SNAPSHOT_EXTENSION, live->member.name);

	if (live->answered_s)
		unlinkat(live->folder, name, 0);
	live->answered_s = 0;
}

static void answer(struct answering *live)
{
	AUTO_FREE char *name = alloc_printf("%s" SNAPSHOT_EXTENSION, live->member.name);
	double save_s = clock_now_s() + NAMING_S + (1 - live->phase) * live_spread_s(live->nodes);

	tell_recorder(LIVE_NAME_CODE);
	remove_answer(live);
	rest(save_s - clock_now_s());
	save_s = clock_now_s();

	bool is_saved = tell_recorder(LIVE_SAVE) &&
			descriptor_await(STDIN_FILENO, SAVE_TIMEOUT_MS) &&
			recv(STDIN_FILENO, &(char){0}, 1, MSG_DONTWAIT) > 0;
	AUTO_CLOSE int snapshot = is_saved ? work(live, take_snapshot, &(double){0}) : -1;
	struct answer_header header = {live->answered, ceil((clock_now_s() - save_s) * 1000),
				       !is_saved      ? ANSWER_NOT_SAVED
				       : snapshot < 0 ? ANSWER_TOO_LARGE
						      : ANSWER_HAS_SNAPSHOT};

	put_file(live, SNAPSHOT_EXTENSION, name, &header, snapshot);
	live->answered_s = clock_now_s();
}

static void leave(struct answering *live)
{
	close_descriptor(&live->folder);
	close_descriptor(&live->request);
	live->folder = live->request = -1;
}

/* The member comes before the request, which the job's last recording removes if it sees none. */
static bool join(struct answering *live)
{
	AUTO_FREE char *path = live_folder_path(live->summary, &live->member, geteuid());
	AUTO_FREE char *name = alloc_printf("%s" MEMBER_EXTENSION, live->member.name);
	AUTO_FREE char *parent = file_folder_of(path);
	struct stat status;

	if (mkdir(path, 0700) && errno == ENOENT && file_make_folders(parent))
		mkdir(path, 0700);
	live->folder = live_folder_open(path, geteuid());

	AUTO_CLOSE int member = openat(live->folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (member >= 0)
		live->request =
			openat(live->folder, LIVE_REQUEST, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	if (live->request < 0 || fstat(live->request, &status)) {
		leave(live);
		return false;
	}
	live->answered = unix_now_s() - status.st_mtime > ANSWER_LIFE_S ? status.st_size : 0;
	live->summary_s = 0;
	return true;
}

/*
 * The file stays open, so a look is one call. NFS would otherwise answer from a cache that is up to
 * a minute old.
 */
static void look_for_request(struct answering *live)
{
	struct statx status;

	if (statx(live->request, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE | STATX_NLINK,
		  &status) ||
	    !status.stx_nlink) {
		leave(live);
	} else if ((int64_t)status.stx_size > live->answered) {
		live->answered = status.stx_size;
		answer(live);
	} else if (clock_now_s() > live->answered_s + ANSWER_LIFE_S) {
		remove_answer(live);
	}
}

static bool read_recording(struct answering *live)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	CLEANUP(words_free) struct words environment = words_from_vector(environ);
	CLEANUP(batch_free) struct batch_job batch;

	live->summary = live_files_noted(live->spooled);
	batch_read(&batch, &environment, process_self());
	if (!live->summary || !live_member_parse(&live->member, live->summary, RUNNING_EXTENSION) ||
	    !merge_input_read(&inputs, live->spooled, &(struct error){0}))
		return false;

	double launch_nodes = either(batch.step_nodes, ceil(batch.step_tasks / batch.local_tasks));

	live->nodes = fmin(fmax(fmax(batch.job_nodes, launch_nodes), 1), INT32_MAX);
	live->node = fmin(
		fmax(either(slurm_node_number(&environment), batch.rank / batch.local_tasks), 0),
		INT32_MAX);
	live->started_s = clock_now_s() - seconds(inputs.items->head->wall_ns);
	live->phase = (hash_name(0, live->member.name, strlen(live->member.name)) >> 32) / 0x1p32;
	return true;
}

void answering_run(const char *spooled, const struct user *owner, const struct libraries *libraries)
{
	struct answering live = {spooled, libraries, .folder = -1, .request = -1};

	closefrom(STDERR_FILENO + 1);
	umask(0077);
	/* The recorder's high priority is not for this work. */
	setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), 0));
	if (user_become(owner) && !prctl(PR_SET_PDEATHSIG, SIGKILL) && read_recording(&live))
		rest(live.phase * fmin(live.nodes * JOINING_S_PER_NODE, MAX_JOINING_S));
	while (live.started_s) {
		if ((live.request >= 0 || join(&live)) && clock_now_s() >= live.summary_s)
			put_summary(&live);
		rest(LIVE_POLL_S -
		     fmod(unix_now_s() - live.phase * live_spread_s(live.nodes), LIVE_POLL_S));
		if (live.request >= 0)
			look_for_request(&live);
	}
	live_member_free(&live.member);
	free(live.summary);
}
