/* A site file: what a cluster offers. Its members are the rows of site.def. */
#pragma once

#include "deploy/config/variables.h"
#include "host/runtimes/table.h"
#include "host/schedulers/table.h"
#include "model/schema/document.h"
#include "model/target.h"

enum image_builder {
	BUILDER_PODMAN,
	BUILDER_DOCKER,
	BUILDER_COUNT,
	BUILDER_UNSET = BUILDER_COUNT,
};

extern const char *const image_builder_names[BUILDER_COUNT];

#include "model/schema/declare.h"

#include "deploy/config/site.def"

/*
 * Without a path, reads the file in WHORL_SITE or /etc/whorl/site.yaml, or else gives an empty
 * site. `scheduler`, which may be unset, serves partitions that name none. Free the site
 * afterwards, whatever the outcome.
 *
 * There is then at least one partition, and it has no name if the file lists none. Each has a
 * scheduler, a `machine`, and the site's value for every setting that it leaves out.
 */
bool site_load(struct site *site, const char *path, enum scheduler_kind scheduler,
	       struct error *error);
/* NULL if there is none of that name, which may be NULL. */
const struct site_partition *site_partition_named(const struct site *site, const char *name);
void site_free(struct site *site);

#define HYDRA_LIBRARIES NAME_LIST("mpich", "mvapich", "intelmpi")
/* An MPI library's name in lower case and with letters only, as whorl compares it. */
char *site_plain_mpi_name(const char *name);
