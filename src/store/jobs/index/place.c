#include "store/jobs/index/place.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "store/layout.h"

#define HIDDEN_FOLDER ".whorl-jobs"
/* A user's folder may also be queried by itself, and then has another index. */
#define HIDDEN_IN_USER_FOLDER ".whorl-own-jobs"

/* `forbidden` has the permissions that the folder must lack. */
static bool is_own(int folder, mode_t forbidden)
{
	struct stat status;

	return !fstat(folder, &status) && status.st_uid == geteuid() &&
	       !(status.st_mode & forbidden);
}

static int open_own(int parent, const char *name, bool may_create, mode_t forbidden)
{
	if (may_create)
		mkdirat(parent, name, 0700);

	int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0 || is_own(folder, forbidden))
		return folder;
	close(folder);
	return -1;
}

static int open_private(int parent, const char *name, bool may_create)
{
	int folder = open_own(parent, name, may_create, S_IRWXG | S_IRWXO);

	/* The store may since have been mounted read-only. */
	if (folder < 0 || !faccessat(folder, ".", W_OK, AT_EACCESS))
		return folder;
	close(folder);
	return -1;
}

/* The store itself if it is the caller's, and otherwise their folder in it. */
static int open_in_store(int store, bool may_create)
{
	if (is_own(store, 0))
		return open_private(store, HIDDEN_FOLDER, may_create);

	AUTO_FREE char *name = layout_user_name(geteuid());
	AUTO_CLOSE int own = open_own(store, name, false, 0);

	return open_private(own, HIDDEN_IN_USER_FOLDER, may_create);
}

/* Under sudo, the environment may name another user's folders. */
static int open_cache_base(bool may_create)
{
	const struct passwd *account = getpwuid(geteuid());
	const char *folders[] = {getenv("XDG_CACHE_HOME"), getenv("HOME"),
				 account ? account->pw_dir : NULL};

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		if (!folders[i] || *folders[i] != '/')
			continue;

		AUTO_CLOSE int folder = open(folders[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (!is_own(folder, 0))
			continue;
		if (i && may_create)
			mkdirat(folder, ".cache", 0700);
		return openat(folder, i ? ".cache" : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	return -1;
}

static int open_in_cache(const char *path, bool may_create)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_CLOSE int base = real ? open_cache_base(may_create) : -1;
	AUTO_CLOSE int cache = open_own(base, "whorl", may_create, 0);

	if (!real || cache < 0)
		return -1;

	AUTO_FREE char *name = alloc_printf("jobs-%016" PRIx64, hash_name(0, real, strlen(real)));

	return open_private(cache, name, may_create);
}

static int open_place(int store, const char *path, bool may_create)
{
	int folder = open_in_store(store, may_create);

	return folder >= 0 ? folder : open_in_cache(path, may_create);
}

struct index_place index_place_open(int store, const char *path, bool may_create)
{
	AUTO_CLOSE int folder = open_place(store, path, may_create);
	struct index_place place = {open_private(folder, "index", true),
				    open_private(folder, "accounting", true)};

	if (place.index < 0 || place.ledger < 0)
		index_place_close(&place);
	return place;
}

void index_place_close(struct index_place *place)
{
	close_descriptor(&place->index);
	close_descriptor(&place->ledger);
	*place = NO_INDEX_PLACE;
}
