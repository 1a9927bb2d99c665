#include "capture/spools.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/scratch.h"
#include "base/text.h"

#define AMPLE_BYTES (256 << 20)

/*
 * TMPDIR is not used, since a cluster may put it on a shared file system, or remove it when the job
 * ends. Jobs and epilogues clear /tmp more often than /var/tmp.
 */
static const char *const usual_places[] = {"/var/tmp", "/tmp", "/dev/shm"};

static const char *given_place(void)
{
	const char *given = getenv("WHORL_SPOOL");

	return given && *given ? given : NULL;
}

static char *spool_in(const char *place, uid_t owner)
{
	return alloc_printf("%s%swhorl-spool-%u", place, place[strlen(place) - 1] == '/' ? "" : "/",
			    owner);
}

static bool is_private(const char *spool, uid_t owner)
{
	struct stat status;

	return !lstat(spool, &status) && S_ISDIR(status.st_mode) && status.st_uid == owner &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static char *make_spool(const char *place, uid_t owner, struct error *error)
{
	AUTO_FREE char *spool = spool_in(place, owner);

	if ((mkdir(spool, 0700) && errno != EEXIST) || faccessat(AT_FDCWD, spool, W_OK, AT_EACCESS))
		error_system(error, "cannot create the spool folder '%s'", spool);
	else if (!is_private(spool, owner))
		error_set(error, "cannot use the spool folder '%s': it is not private to you",
			  spool);
	else
		return TAKE(spool);
	return NULL;
}

/*
 * Prefers a place outside the job's folder, which the job may read in full; then one with room;
 * then a disk, since pages on tmpfs count against the job's memory limit. 0 is unusable.
 */
static int score_of(const char *place, const char *job_folder)
{
	AUTO_FREE char *real = realpath(place, NULL);
	struct statfs system;

	if (!real || statfs(real, &system))
		return 0;

	bool is_apart = !job_folder || !text_path_is_within(real, job_folder);
	bool has_room = system.f_bavail * system.f_bsize >= AMPLE_BYTES;
	bool is_disk = !scratch_is_in_memory(real);

	return 1 + (is_apart << 2 | has_room << 1 | is_disk);
}

static char *make_usual_spool(uid_t owner, struct error *error)
{
	AUTO_FREE char *job_folder = getcwd(NULL, 0);
	int scores[COUNT_OF(usual_places)];
	char *spool = NULL;

	for (size_t i = 0; i < COUNT_OF(scores); i++)
		scores[i] = score_of(usual_places[i], job_folder);
	while (!spool) {
		size_t best = 0;

		for (size_t i = 1; i < COUNT_OF(scores); i++)
			best = scores[i] > scores[best] ? i : best;
		if (!scores[best])
			break;
		scores[best] = 0;
		spool = make_spool(usual_places[best], owner, error);
	}
	return spool;
}

/* Another user may have taken a spool's name, which must not stop the job. */
char *spools_choose(uid_t owner, const char *fallback, struct error *error)
{
	char *spool = given_place() ? make_spool(given_place(), owner, error) : NULL;

	if (given_place() && !spool)
		log_warning("%s, so another folder is used", error->cause);
	spool = spool ?: make_usual_spool(owner, error) ?: make_spool(fallback, owner, error);
	if (!spool)
		error_remedy(error, "Set WHORL_SPOOL to a folder on the node's own storage.");
	return spool;
}

void spools_each(uid_t owner, const char *fallback, void (*visit)(const char *spool, void *context),
		 void *context)
{
	const char *places[COUNT_OF(usual_places) + 2] = {given_place(), fallback};
	struct stat seen[COUNT_OF(places)] = {0};

	memcpy(places + 2, usual_places, sizeof(usual_places));
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		AUTO_FREE char *spool = places[i] ? spool_in(places[i], owner) : NULL;
		bool is_new = spool && is_private(spool, owner) && !stat(spool, &seen[i]);

		for (size_t j = 0; j < i; j++)
			is_new &= seen[j].st_ino != seen[i].st_ino ||
				  seen[j].st_dev != seen[i].st_dev;
		if (is_new)
			visit(spool, context);
	}
}

void spools_remove_fallback(uid_t owner, const char *fallback)
{
	AUTO_FREE char *spool = spool_in(fallback, owner), *real = realpath(fallback, NULL),
		       *given = given_place() ? realpath(given_place(), NULL) : NULL;
	bool is_in_use = !real || (given && !strcmp(real, given));

	for (size_t i = 0; i < COUNT_OF(usual_places); i++)
		is_in_use = is_in_use || !strcmp(real, usual_places[i]);
	if (!is_in_use)
		rmdir(spool);
}
