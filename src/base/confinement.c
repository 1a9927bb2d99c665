#include "base/confinement.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"

/* From linux/landlock.h, which older build hosts lack. The calls have one number everywhere. */
#define CREATE_RULESET 444
#define ADD_RULE 445
#define RESTRICT_SELF 446
#define ASK_VERSION 1
#define RULE_PATH_BENEATH 1
#define WRITE_FILE (1 << 1)
#define CHANGE_FOLDER 0x3ff0 /* removing, making and moving each kind of file */
#define TRUNCATE (1 << 14)
/* Landlock's first version refuses every rename between folders. */
#define FIRST_VERSION 2
#define VERSION_WITH_TRUNCATE 3

struct __attribute__((packed)) path_rule {
	uint64_t rights;
	int32_t descriptor;
};

static void allow(int rules, const char *path, uint64_t rights)
{
	AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (place >= 0 && !fstat(place, &status))
		syscall(ADD_RULE, rules, RULE_PATH_BENEATH,
			&(struct path_rule){
				S_ISDIR(status.st_mode) ? rights : rights & ~CHANGE_FOLDER, place},
			0);
}

bool confinement_enter(void)
{
	const char *places = getenv(WRITABLE_VARIABLE);
	long version = places ? syscall(CREATE_RULESET, NULL, 0, ASK_VERSION) : 0;

	if (version < FIRST_VERSION)
		return true;

	uint64_t rights =
		WRITE_FILE | CHANGE_FOLDER | (version >= VERSION_WITH_TRUNCATE ? TRUNCATE : 0);
	AUTO_CLOSE int rules = syscall(CREATE_RULESET, &rights, sizeof(rights), 0);

	for (size_t length; rules >= 0 && *places; places += length + !!places[length]) {
		char path[PATH_MAX];

		length = strcspn(places, "\n");
		snprintf(path, sizeof(path), "%.*s", (int)length, places);
		allow(rules, *path == '$' ? getenv(path + 1) ?: "" : path, rights);
	}
	return rules >= 0 && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !syscall(RESTRICT_SELF, rules, 0);
}
