#include "store/jobs/index/sealed.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/hash.h"
#include "model/pinned.h"
#include "model/schema/packed.h"
#include "store/jobs/accounting.h"
#include "store/jobs/job.h"
#include "store/summary.h"

/* Raise it when the index's tables change, or the rows that the same sources give. */
#define INDEX_REVISION 1
/* SQLite leaves these four bytes to the application, as its user_version. */
#define CHECKSUM_OFFSET 60
#define CHUNK_BYTES (128 << 10)

static uint32_t seed_of(const char *name)
{
	uint64_t seed = hash_name(INDEX_REVISION, WHORL_VERSION, strlen(WHORL_VERSION));

	seed = packed_version(packed_version(seed, run_row_schema()), run_usage_schema());
	seed = packed_version(packed_version(seed, job_row_schema()), job_record_schema());
	return hash_name(seed, name, strlen(name));
}

struct checksums {
	uint32_t stored, found;
};

static bool read_checksums(int descriptor, const char *name, struct checksums *sums)
{
	AUTO_FREE unsigned char *chunk = alloc_resize(NULL, CHUNK_BYTES, 1);
	ssize_t size = pread(descriptor, chunk, CHUNK_BYTES, 0);

	if (size < CHECKSUM_OFFSET + (ssize_t)sizeof(sums->stored))
		return false;
	memcpy(&sums->stored, chunk + CHECKSUM_OFFSET, sizeof(sums->stored));
	memset(chunk + CHECKSUM_OFFSET, 0, sizeof(sums->stored));
	sums->found = seed_of(name);
	for (off_t offset = 0; size > 0; size = pread(descriptor, chunk, CHUNK_BYTES, offset)) {
		sums->found = crc32(sums->found, chunk, size);
		offset += size;
	}
	return !size;
}

/* Many files are opened before the first is read, and a connection takes far more memory. */
static void connect_to(struct sealed_file *file, int mode)
{
	if (file->database)
		return;

	AUTO_FREE char *path = alloc_printf(PINNED_PREFIX "%d", file->descriptor);

	file->has_failed |= sqlite3_open_v2(path, &file->database, mode | SQLITE_OPEN_NOMUTEX,
					    pinned_vfs()) != SQLITE_OK;
	sealed_execute(file, "PRAGMA cache_size = 16");
}

static void disconnect(struct sealed_file *file)
{
	sqlite3_finalize(TAKE(file->statement));
	sqlite3_close(TAKE(file->database));
}

bool sealed_create(struct sealed_file *file, int folder, const char *name)
{
	int descriptor = folder < 0 ? memfd_create("jobs", MFD_CLOEXEC)
				    : openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
					     KEPT_FILE_MODE);

	*file = (struct sealed_file){descriptor >= 0, descriptor, .has_failed = descriptor < 0};
	if (!file->is_open)
		return false;
	connect_to(file, SQLITE_OPEN_READWRITE);
	sealed_execute(file, "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; BEGIN");
	return !file->has_failed;
}

/* Nothing is synced: what a crash leaves fails its checksum, and is made again. */
bool sealed_finish(struct sealed_file *file, const char *name)
{
	struct checksums sums;

	sealed_execute(file, "COMMIT");
	disconnect(file);
	return !file->has_failed && read_checksums(file->descriptor, name, &sums) &&
	       pwrite(file->descriptor, &sums.found, sizeof(sums.found), CHECKSUM_OFFSET) ==
		       sizeof(sums.found);
}

bool sealed_open(struct sealed_file *file, int folder, const char *name)
{
	int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct checksums sums;
	struct stat status;

	*file = (struct sealed_file){descriptor >= 0, .descriptor = descriptor};
	return file->is_open && !fstat(descriptor, &status) && S_ISREG(status.st_mode) &&
	       status.st_uid == geteuid() && read_checksums(descriptor, name, &sums) &&
	       sums.stored == sums.found;
}

void sealed_close(struct sealed_file *file)
{
	disconnect(file);
	if (file->is_open)
		close(file->descriptor);
	file->is_open = false;
}

void sealed_execute(struct sealed_file *file, const char *sql)
{
	file->has_failed |= sqlite3_exec(file->database, sql, NULL, NULL, NULL) != SQLITE_OK;
}

sqlite3_stmt *sealed_prepare(struct sealed_file *file, const char *sql)
{
	connect_to(file, SQLITE_OPEN_READONLY);
	sqlite3_finalize(TAKE(file->statement));
	file->has_failed |=
		sqlite3_prepare_v2(file->database, sql, -1, &file->statement, NULL) != SQLITE_OK;
	return file->statement;
}

bool sealed_step(struct sealed_file *file)
{
	int status = sqlite3_step(file->statement);

	if (status == SQLITE_ROW)
		return true;
	file->has_failed |= status != SQLITE_DONE;
	sqlite3_reset(file->statement);
	return false;
}

const char *sealed_text(const struct sealed_file *file, int column)
{
	return (const char *)sqlite3_column_text(file->statement, column) ?: "";
}
