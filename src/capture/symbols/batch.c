#include "capture/symbols/batch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/scratch.h"
#include "capture/symbols/helper.h"

/* A helper that is stuck on a file server may not die at once. Whoever adopts it reaps it. */
#define KILL_TIMEOUT_MS 200
#define REAP_STEP_US 100

/* Where in the replies an offset's answers are. 0 means none, since progress is reported first. */
struct answer_place {
	uint32_t from_symbols, from_dwarf;
};

struct received_answer {
	struct naming_reply reply;
	struct source_line lines[MAX_INLINED_CALLS];
	char texts[MAX_INLINED_CALLS][3][MAX_CODE_NAME_BYTES + 1];
};

static int create_replies(bool is_large)
{
	struct scratch scratch = {0};

	if (is_large && scratch_write(&scratch, "", 1, 0))
		return scratch.file;
	scratch_close(&scratch);
	return memfd_create("whorl", MFD_CLOEXEC);
}

bool naming_batch_open(struct naming_batch *batch, struct helper_limits limits, bool is_large)
{
	int ends[2];

	*batch = (struct naming_batch){0};
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return false;
	*batch = (struct naming_batch){true, ends[0], ends[1], .replies = create_replies(is_large)};
	return batch->replies >= 0 && message_send(batch->socket, &limits, sizeof(limits),
						   &(struct passed){{batch->replies}, 1});
}

bool naming_batch_add(struct naming_batch *batch, const struct naming_request *request,
		      size_t offset_count, const int descriptors[BINARY_PART_COUNT])
{
	size_t size = sizeof(*request) + offset_count * sizeof(*request->offsets);
	AUTO_FREE struct naming_request *sent = alloc_copy(request, size);
	struct passed passed = {.count = 0};

	for (int part = 0; part < BINARY_PART_COUNT; part++) {
		sent->has_part[part] = descriptors[part] >= 0;
		if (sent->has_part[part])
			passed.descriptors[passed.count++] = descriptors[part];
	}
	if (batch->task_count == MAX_BATCH_TASKS ||
	    batch->offset_count + offset_count > MAX_BATCH_OFFSETS ||
	    !message_send(batch->socket, sent, size, &passed))
		return false;
	batch->tasks[batch->task_count++] =
		(struct batch_task){request->kind, batch->offset_count, .count = offset_count};
	batch->offset_count += offset_count;
	return true;
}

/*
 * A forked helper would keep a second copy of each page that the recorder writes to, and could read
 * the ring buffers. Its own process group keeps it from the signals that are meant for the job.
 */
bool naming_batch_start(struct naming_batch *batch)
{
	char *words[] = {"whorl", "recorder", "--" HELPER_OPTION, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, batch->helper_socket, STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	if (posix_spawn(&batch->helper, "/proc/self/exe", &actions, &attributes, words, environ))
		batch->helper = 0;
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	close(batch->helper_socket);
	batch->helper_socket = -1;
	return batch->helper;
}

static bool read_line(FILE *stream, struct source_line *line,
		      char texts[3][MAX_CODE_NAME_BYTES + 1])
{
	struct replied_line replied;

	if (!fread(&replied, sizeof(replied), 1, stream))
		return false;
	for (size_t i = 0; i < COUNT_OF(replied.lengths); i++) {
		if (replied.lengths[i] > MAX_CODE_NAME_BYTES ||
		    fread(texts[i], 1, replied.lengths[i], stream) != replied.lengths[i])
			return false;
		texts[i][replied.lengths[i]] = '\0';
	}
	*line = (struct source_line){.function = texts[0],
				     .declared_file = texts[1],
				     .file = texts[2],
				     .declared_line = replied.declared_line,
				     .line = replied.line};
	return true;
}

/* The helper has read hostile files, so nothing that it wrote is trusted. */
static bool read_reply(const struct naming_batch *batch, struct received_answer *answer)
{
	struct naming_reply *reply = &answer->reply;

	if (!fread(reply, sizeof(*reply), 1, batch->stream) || reply->task >= batch->task_count ||
	    reply->index >= batch->tasks[reply->task].count || reply->progress > NAMING_DONE ||
	    reply->line_count > MAX_INLINED_CALLS)
		return false;
	for (uint32_t i = 0; i < reply->line_count; i++) {
		if (!read_line(batch->stream, &answer->lines[i], answer->texts[i]))
			return false;
		if (batch->tasks[reply->task].kind == NAMING_PERF_MAP)
			answer->lines[i].language = LANGUAGE_JIT;
	}
	return true;
}

static void index_replies(struct naming_batch *batch)
{
	AUTO_FREE struct received_answer *answer = alloc_resize(NULL, 1, sizeof(*answer));

	batch->helper = 0;
	batch->answers = alloc_zeroed(batch->offset_count + 1, sizeof(*batch->answers));
	batch->stream = alloc_checked(fdopen(batch->replies, "r"));
	batch->replies = -1;
	if (fseek(batch->stream, 0, SEEK_SET))
		return;
	for (long at = 0; read_reply(batch, answer); at = ftell(batch->stream)) {
		struct batch_task *task = &batch->tasks[answer->reply.task];
		struct answer_place *place = &batch->answers[task->first + answer->reply.index];

		if (!answer->reply.line_count)
			task->progress = answer->reply.progress;
		else if (task->progress == NAMING_BEGUN)
			place->from_symbols = at;
		else
			place->from_dwarf = at;
	}
}

/* The socket closes a moment before the helper can be reaped. */
bool naming_batch_await(struct naming_batch *batch, int milliseconds)
{
	int64_t deadline_ns = clock_read_ns(CLOCK_MONOTONIC) + milliseconds * MILLISECOND_NS;
	struct rusage usage = {0};

	if (!batch->helper)
		return true;
	if (!descriptor_await(batch->socket, milliseconds))
		return false;
	while (!wait4(batch->helper, NULL, WNOHANG, &usage)) {
		if (clock_read_ns(CLOCK_MONOTONIC) >= deadline_ns)
			return false;
		usleep(REAP_STEP_US);
	}
	timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
	batch->cpu_ns = usage.ru_utime.tv_sec * SECOND_NS + usage.ru_utime.tv_usec * MICROSECOND_NS;
	index_replies(batch);
	return true;
}

void naming_batch_stop(struct naming_batch *batch)
{
	if (naming_batch_await(batch, 0))
		return;
	kill(batch->helper, SIGKILL);
	if (!naming_batch_await(batch, KILL_TIMEOUT_MS))
		index_replies(batch);
}

void naming_batch_read(struct naming_batch *batch, size_t task, struct name_sink sink)
{
	AUTO_FREE struct received_answer *answer = alloc_resize(NULL, 1, sizeof(*answer));
	enum naming_progress progress = batch->tasks[task].progress;

	for (uint32_t i = 0; progress >= NAMING_HAS_FUNCTIONS && i < batch->tasks[task].count;
	     i++) {
		struct answer_place place = batch->answers[batch->tasks[task].first + i];
		uint32_t at = progress == NAMING_DONE && place.from_dwarf ? place.from_dwarf
									  : place.from_symbols;

		if (at && !fseek(batch->stream, at, SEEK_SET) && read_reply(batch, answer))
			sink.take(sink.context, i, answer->lines, answer->reply.line_count,
				  answer->reply.has_symbol);
	}
}

int64_t naming_batch_memory_bytes(const struct naming_batch *batch)
{
	AUTO_FREE char *sizes = batch->helper ? file_text("/proc/%d/statm", batch->helper) : NULL;
	int64_t resident, of_files;

	return sizes && sscanf(sizes, "%*s %" SCNd64 " %" SCNd64, &resident, &of_files) == 2
		       ? (resident - of_files) * sysconf(_SC_PAGESIZE)
		       : 0;
}

void naming_batch_close(struct naming_batch *batch)
{
	if (!batch->is_open)
		return;
	naming_batch_stop(batch);
	close_descriptor(&batch->socket);
	close_descriptor(&batch->helper_socket);
	close_descriptor(&batch->replies);
	close_stream(&batch->stream);
	free(batch->answers);
	*batch = (struct naming_batch){0};
}
