#include "store/jobs/index/owners.h"

#include "base/text.h"
#include "store/layout.h"

struct owner_name {
	uid_t user;
	char *name;
};

void owners_init(struct file_owners *owners, uid_t administrator)
{
	*owners = (struct file_owners){administrator, MAP_OF(struct owner_name, user),
				       PTHREAD_MUTEX_INITIALIZER};
}

void owners_attribute(struct file_owners *owners, struct run_summary *run, uid_t owner)
{
	if (!owner || owner == owners->administrator)
		return;
	pthread_mutex_lock(&owners->lock);

	struct owner_name *known = map_obtain(&owners->names, &owner);

	known->name = known->name ?: layout_user_name(owner);
	text_set(&run->row.user, known->name);
	pthread_mutex_unlock(&owners->lock);
}

void owners_free(struct file_owners *owners)
{
	map_for_each (struct owner_name, known, &owners->names)
		free(known->name);
	map_clear(&owners->names);
}
