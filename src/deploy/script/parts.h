/* The parts of a script. It has the variables run, work, fetched, snapshots, cache, image, step and
 * status. */
#pragma once

#include "deploy/script/script.h"
#include "deploy/script/shell.h"

/* inputs.c */
/* NULL if the run brings in none. */
json_t *inputs_of(const struct plan *plan);
void inputs_write_folder_name(const struct plan *plan, FILE *script);
void inputs_write_functions(const struct plan *plan, FILE *script);
void inputs_write_preparing(const struct plan *plan, FILE *script);
void inputs_write_working_folder(const struct plan *plan, FILE *script);

/* queued.c */
void queued_write_check(const struct plan *plan, FILE *script);

/* outputs.c */
/* NULL if the run delivers none. */
json_t *outputs_of(const struct plan *plan);
void outputs_write_functions(const struct plan *plan, FILE *script);
void outputs_write_saving(const struct plan *plan, FILE *script);
void outputs_write_delivery(const struct plan *plan, FILE *script);

/* secrets.c: the job's `environment` */
/* From the job file, unless one of the settings has changed it. */
void secrets_write_reading(const struct plan *plan, const struct words *settings, FILE *script);
void secrets_write_passing(const struct plan *plan, FILE *script);
/* Words for mpirun, each after a space. */
void secrets_write_forwarding(const struct plan *plan, const json_t *step, FILE *script);
/* A step's command, behind what gives the variables their own names. */
void secrets_write_command(const struct plan *plan, const json_t *step, FILE *script);

/* writable.c: where a pilot or a trial may write */
void writable_write(const struct plan *plan, FILE *script);
void writable_write_ending(const struct plan *plan, FILE *script);

/* image.c */
bool image_needs_preparing(const struct plan *plan);
/* It leaves the image's name in $run/image. */
bool image_write_preparing(const struct plan *plan, FILE *script, struct error *error);

/* steps.c */
void steps_write(const struct plan *plan, FILE *script);

/* stage.c. The script calls itself with these words. */
#define STAGE_KEEP "keep"
#define STAGE_RESUME "resume"
void stage_write(const struct plan *plan, FILE *script);
/* To go after another: a run that gave the job away, or never got it, delivers nothing. */
const char *stage_delivery_condition(const struct plan *plan);
