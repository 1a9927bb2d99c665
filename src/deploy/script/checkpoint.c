#include "deploy/script/checkpoint.h"

#include "deploy/script/shell.h"

static void write_privilege(const struct plan *plan, FILE *script)
{
	fputs("    privileged=(", script);
	array_each (word, &plan->partition->checkpoint_with)
		fprintf(script, "%s%s", word == plan->partition->checkpoint_with.items ? "" : " ",
			shell_word(*word));
	fputs(")\n", script);
}

static void write_freezer(const struct plan *plan, FILE *script)
{
	fputs("\n# This wrapper runs the step, checkpoints it when whorl asks, and resumes it "
	      "if no copy starts.\n"
	      "if [[ ${1:-} == " SCRIPT_CHECKPOINT " ]]; then\n"
	      "    set +e\n"
	      "    shift\n",
	      script);
	write_privilege(plan, script);
	fprintf(script,
		"    family() { echo \"$1\"; pgrep -P \"$1\" | while read -r child; do family "
		"\"$child\"; done; }\n"
		"    signal() { family \"$job\" | xargs kill \"-$1\" 2>/dev/null; }\n"
		"    setsid sh -c 'trap : TERM; \"$@\"; echo $? >\"$0\"' \"$run/exit\" \"$@\" "
		"</dev/null "
		">>\"$run/output\" 2>&1 &\n"
		"    job=$! ending=\n"
		"    trap 'ending=1' INT TERM\n"
		"    until [[ $ending || -e $run/" RUN_MOVE
		" ]] || ! kill -0 \"$job\" 2>/dev/null; do sleep 0.5; done\n"
		"    if [[ ! $ending ]] && kill -0 \"$job\" 2>/dev/null && mkdir "
		"\"$run/checkpoint\" &&\n"
		"        \"${privileged[@]}\" criu dump --tree \"$job\" --leave-stopped "
		"--manage-cgroups=ignore \\\n"
		"            --images-dir \"$run/checkpoint\" --log-file dump.log; then\n"
		"        touch \"$run/" RUN_FROZEN "\"\n"
		"        last=$((SECONDS + %.0f))\n"
		"        until [[ $ending || -L $run/" RUN_OWNER
		" ]] || ((SECONDS > last)); do sleep 0.2; done\n"
		"    fi\n"
		"    ln -sT " OWNER_ORIGINAL " \"$run/" RUN_OWNER "\" 2>/dev/null\n"
		"    if [[ $(readlink \"$run/" RUN_OWNER "\") != " OWNER_ORIGINAL
		" && -e $run/" RUN_FROZEN " ]]; then\n"
		"        touch \"$run/" RUN_MOVED "\"\n"
		"        signal KILL\n"
		"        exit %d\n"
		"    fi\n"
		"    signal CONT\n"
		"    while kill -0 \"$job\" 2>/dev/null; do\n"
		"        [[ ! $ending ]] || signal TERM\n"
		"        wait \"$job\"\n"
		"    done\n"
		"    cat \"$run/output\"\n"
		"    exit \"$(cat \"$run/exit\" 2>/dev/null || echo 143)\"\n"
		"fi\n",
		plan->request.stage.freeze_timeout_s, STATUS_MOVED);
}

/* In its own PID namespace, the copy's process ids are free, and it cannot outlive the wrapper. */
static void write_restorer(const struct plan *plan, FILE *script)
{
	fprintf(script,
		"first=%s\n"
		"\n# This wrapper restores the first stage's checkpoint. The copy stays stopped "
		"unless it becomes the owner.\n"
		"if [[ ${1:-} == " SCRIPT_RESTORE " ]]; then\n"
		"    set +e\n",
		shell_word(plan->request.stage.first_run));
	write_privilege(plan, script);
	fprintf(script,
		"    trap : INT TERM\n"
		"    \"${privileged[@]}\" unshare --pid --fork --kill-child --mount-proc sh -c '\n"
		"        [ $$ = 1 ] && trap \"kill -TERM -1\" INT TERM &&\n"
		"        criu restore --restore-detached --leave-stopped --manage-cgroups=ignore "
		"\\\n"
		"            --images-dir \"$0/checkpoint\" --log-file restore.log --pidfile "
		"\"$0/checkpoint/pid\" &&\n"
		"        ln -sT " OWNER_COPY " \"$0/" RUN_OWNER
		"\" && kill -CONT -1 && job=$(cat \"$0/checkpoint/pid\") &&\n"
		"        while [ -e \"/proc/$job\" ]; do sleep 0.5; done' \"$first\"\n"
		"    ln -sT " OWNER_ORIGINAL " \"$first/" RUN_OWNER "\" 2>/dev/null\n"
		"    [[ $(readlink \"$first/" RUN_OWNER "\") == " OWNER_COPY " ]] || exit %d\n"
		"    rm -f \"$first\"/checkpoint/*.img\n"
		"    cat \"$first/output\"\n"
		"    exit \"$(cat \"$first/exit\" 2>/dev/null || echo 143)\"\n"
		"fi\n",
		STATUS_MOVED);
}

void checkpoint_write(const struct plan *plan, FILE *script)
{
	if (plan->request.stage.role == STAGE_FIRST)
		fputs("# whorl reads the profile while the job runs.\nexport "
		      "WHORL_SPOOL=$run/profiles\n",
		      script);
	if (plan->request.stage.role == STAGE_FIRST && plan->can_checkpoint)
		write_freezer(plan, script);
	if (plan->request.stage.role == STAGE_RESTORED)
		write_restorer(plan, script);
}

const char *checkpoint_owner_condition(const struct plan *plan)
{
	if (plan->request.stage.role == STAGE_RESTORED)
		return " && [[ $(readlink \"$first/" RUN_OWNER "\") == " OWNER_COPY " ]]";
	return plan->request.stage.role == STAGE_FIRST
		       ? " && [[ $status == 0 || ! -e $run/" RUN_MOVED " ]]"
		       : "";
}
