#include "report/site/row_spool.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#define MOST_PENDING_BYTES (16 << 20)

/* The user's name follows, and then the deflated bytes. */
struct spool_chunk {
	size_t name_size, packed_size, size;
};

static const char *temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

static bool fail(struct error *error)
{
	error_system(error, "cannot use a temporary file in '%s'", temporary_folder());
	return error_remedy(error, "Set TMPDIR to a folder with room for 100 bytes a job.");
}

bool row_spool_open(struct row_spool *spool, struct error *error)
{
	AUTO_FREE char *path = alloc_printf("%s/whorl-site-XXXXXX", temporary_folder());
	int file = mkostemp(path, O_CLOEXEC);

	if (file < 0)
		return fail(error);
	unlink(path);
	*spool = (struct row_spool){.file = alloc_checked(fdopen(file, "w"))};
	return true;
}

void row_spool_free(struct row_spool *spool)
{
	array_each (user, &spool->users) {
		free(user->name);
		array_free(&user->pending);
		array_free(&user->chunks);
	}
	array_free(&spool->users);
	text_index_free(&spool->numbers);
	close_stream(&spool->file);
}

struct spool_user *row_spool_user(struct row_spool *spool, const char *name)
{
	size_t number = text_index_add(&spool->numbers, name);

	return number < spool->users.count
		       ? &spool->users.items[number]
		       : array_push(&spool->users, {.name = alloc_string(name)});
}

/* Returns the start of that many new bytes. */
static char *extend(spool_bytes *bytes, size_t size)
{
	if (!bytes->items || bytes->count + size > bytes->capacity) {
		bytes->capacity = MAX(bytes->count + size, bytes->capacity * 3 / 2) + 1;
		bytes->items = alloc_resize(bytes->items, bytes->capacity, 1);
	}
	bytes->count += size;
	return bytes->items + bytes->count - size;
}

static void write_chunk(FILE *file, const struct spool_user *user)
{
	uLong size = compressBound(user->pending.count);
	AUTO_FREE Bytef *packed = alloc_resize(NULL, size, 1);

	if (compress2(packed, &size, (Bytef *)user->pending.items, user->pending.count,
		      Z_BEST_SPEED) != Z_OK)
		alloc_fail();
	fwrite(&(struct spool_chunk){strlen(user->name), size, user->pending.count},
	       sizeof(struct spool_chunk), 1, file);
	fputs(user->name, file);
	fwrite(packed, 1, size, file);
}

static void write_pending(struct row_spool *spool)
{
	array_each (user, &spool->users) {
		if (user->pending.count)
			write_chunk(spool->file, user);
		array_free(&user->pending);
	}
	spool->pending_bytes = 0;
}

void row_spool_add(struct row_spool *spool, struct spool_user *user, const char *bytes, size_t size)
{
	memcpy(extend(&user->pending, size), bytes, size);
	spool->pending_bytes += size;
	if (spool->pending_bytes > MOST_PENDING_BYTES)
		write_pending(spool);
}

bool row_spool_flush(struct row_spool *spool, struct error *error)
{
	write_pending(spool);
	return (!fflush(spool->file) && !ferror(spool->file)) || fail(error);
}

static bool read_at(const struct row_spool *spool, void *bytes, size_t size, off_t offset)
{
	return pread(fileno(spool->file), bytes, size, offset) == (ssize_t)size;
}

bool row_spool_scan(struct row_spool *spool, struct error *error)
{
	struct spool_chunk chunk;
	off_t end = lseek(fileno(spool->file), 0, SEEK_END);

	for (off_t at = 0; at != end; at += sizeof(chunk) + chunk.name_size + chunk.packed_size) {
		if (!read_at(spool, &chunk, sizeof(chunk), at))
			return fail(error);

		AUTO_FREE char *name = alloc_zeroed(chunk.name_size + 1, 1);

		if (!read_at(spool, name, chunk.name_size, at + sizeof(chunk)))
			return fail(error);

		struct spool_user *user = row_spool_user(spool, name);

		array_push(&user->chunks, {at});
	}
	return true;
}

bool row_spool_read(const struct row_spool *spool, const struct spool_user *user,
		    spool_bytes *bytes, struct error *error)
{
	array_each (at, &user->chunks) {
		struct spool_chunk chunk;

		if (!read_at(spool, &chunk, sizeof(chunk), *at))
			return fail(error);

		AUTO_FREE Bytef *packed = alloc_resize(NULL, chunk.packed_size, 1);

		if (!read_at(spool, packed, chunk.packed_size,
			     *at + sizeof(chunk) + chunk.name_size) ||
		    uncompress((Bytef *)extend(bytes, chunk.size), &(uLong){chunk.size}, packed,
			       chunk.packed_size) != Z_OK)
			return fail(error);
	}
	return true;
}
