#include "store/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "capture/output.h"

#define DIGITS "0123456789"
#define MAX_ID_DIGITS 18
#define JOBS_IN_SHARD 1000
#define SHARD_SUFFIX "xxx"

long long layout_job_number(const char *job_id)
{
	size_t digits = job_id ? strspn(job_id, DIGITS) : 0;

	return digits && digits <= MAX_ID_DIGITS ? strtoll(job_id, NULL, 10) : -1;
}

char *layout_shard(const char *job_id)
{
	long long number = layout_job_number(job_id);

	return number < 0 ? NULL : alloc_printf("%lld" SHARD_SUFFIX, number / JOBS_IN_SHARD);
}

bool layout_is_shard(const char *name)
{
	size_t digits = strspn(name, DIGITS);

	return digits && !strcmp(name + digits, SHARD_SUFFIX);
}

char *layout_user_name(uid_t user)
{
	struct passwd entry, *account = NULL;
	char buffer[16384];

	getpwuid_r(user, &entry, buffer, sizeof(buffer), &account);
	return account ? alloc_string(account->pw_name) : alloc_printf("%u", user);
}

/* A compute node that cannot look up the account names the folder by its number. */
bool layout_is_named_for_user(const char *name, const char *user_name, uid_t user)
{
	char suffix[16];
	size_t length = strlen(name), step = snprintf(suffix, sizeof(suffix), ".%u", user);

	for (;; length -= step) {
		if ((length == strlen(user_name) && !memcmp(name, user_name, length)) ||
		    (length == step - 1 && !memcmp(name, suffix + 1, length)))
			return true;
		if (length <= step || memcmp(name + length - step, suffix, step) != 0)
			return false;
	}
}

char *layout_owner_mark(const char *job_id, int slot)
{
	long long number = layout_job_number(job_id);

	return alloc_printf(LAYOUT_OWNERS "/%02lld/%lld%s", number % LAYOUT_OWNER_BUCKETS, number,
			    slot ? "~" : "");
}

char *layout_task_mark(const char *array_id, const char *job_id)
{
	AUTO_FREE char *task = output_name_part(array_id), *job = output_name_part(job_id);

	return alloc_printf("%s.%s" LAYOUT_TASK_EXTENSION, task, job);
}

/* Returns whether the caller has the mark now. One that exists is kept from ageing. */
static bool put_mark(int folder, const char *name)
{
	AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct stat status;

	return file >= 0 ||
	       (errno == EEXIST && !fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) &&
		status.st_uid == geteuid() && !utimensat(folder, name, NULL, AT_SYMLINK_NOFOLLOW));
}

static int enter(int folder, const char *name)
{
	return openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Another user may have put a link in the place of either folder. */
static void mark_owner(const char *store, const char *job_id)
{
	for (int slot = 0; slot < LAYOUT_OWNER_SLOTS; slot++) {
		AUTO_FREE char *mark = layout_owner_mark(job_id, slot);
		char *rest = mark;
		AUTO_FREE char *path = alloc_printf("%s/%s", store, strsep(&rest, "/"));
		AUTO_CLOSE int owners = enter(AT_FDCWD, path);
		AUTO_CLOSE int bucket = owners < 0 ? -1 : enter(owners, strsep(&rest, "/"));

		if (bucket < 0 || put_mark(bucket, rest))
			return;
	}
}

static char *claim_shard(const char *store, const char *user_folder, const char *job_id,
			 const char *task_mark)
{
	AUTO_FREE char *name = layout_shard(job_id);
	char *shard = alloc_printf("%s/%s", user_folder, name);
	AUTO_FREE char *mark = task_mark ? alloc_printf("%s/%s", shard, task_mark) : NULL;

	mkdir(shard, 0700);
	if (mark)
		put_mark(AT_FDCWD, mark);
	mark_owner(store, job_id);
	return shard;
}

char *layout_claim(const char *store, const char *user_folder, const char *job_id,
		   const char *array_id)
{
	if (layout_job_number(array_id) < 0)
		return claim_shard(store, user_folder, job_id, NULL);

	AUTO_FREE char *mark = layout_task_mark(array_id, job_id);

	if (layout_job_number(array_id) != layout_job_number(job_id))
		free(claim_shard(store, user_folder, job_id, mark));
	return claim_shard(store, user_folder, array_id, mark);
}

bool layout_has_owners(const char *folder)
{
	AUTO_FREE char *path = alloc_printf("%s/" LAYOUT_OWNERS, folder);
	struct stat status;

	return !lstat(path, &status) && layout_is_of_service(&status);
}

char *layout_store_of(const char *folder)
{
	const char *shard = strrchr(folder, '/');
	const char *user = shard ? memrchr(folder, '/', shard - folder) : NULL;

	return user && layout_is_shard(shard + 1) ? alloc_copy(folder, user - folder ?: 1) : NULL;
}

static void keep_mark(const char *folder, const char *name)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", folder, name);
	AUTO_CLOSE int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (file >= 0 && !fstat(file, &status) && S_ISREG(status.st_mode) && !status.st_size &&
	    status.st_uid == geteuid())
		fchmod(file, S_ISVTX | 0600);
}

void layout_keep_marks(const char *profile, const char *job_id, const char *array_id)
{
	const char *name = strrchr(profile, '/'), *ids[] = {job_id, array_id};
	AUTO_FREE char *shard = alloc_copy(profile, name ? name - profile : 0);
	AUTO_FREE char *store = layout_store_of(shard);
	AUTO_FREE char *task = job_id && array_id ? layout_task_mark(array_id, job_id) : NULL;

	for (size_t i = 0; store && i < COUNT_OF(ids) && layout_job_number(ids[i]) >= 0; i++) {
		AUTO_FREE char *own = layout_shard(ids[i]),
			       *folder = alloc_printf("%s/../%s", shard, own);

		if (task)
			keep_mark(folder, task);
		for (int slot = 0; slot < LAYOUT_OWNER_SLOTS; slot++) {
			AUTO_FREE char *mark = layout_owner_mark(ids[i], slot);

			keep_mark(store, mark);
		}
	}
}
