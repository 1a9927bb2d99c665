/* MPI calls, hot spots and positions, and how the text report words them. */
#include "sampled_job.h"

#include "report/text.h"

static void run(struct sampled_job *job, int32_t thread, int bin, double time_s, const char *stack)
{
	job_run(job, thread, bin, time_s, WORK_OTHER, stack);
}

/* The call and its first caller, for a rank that spends half of its time in that stack. */
static char *call_in(const char *stack)
{
	JOB(job);

	run(&job, job_process(&job, 0), 0, 0.5, stack);
	run(&job, 1, 0, 0.5, "app/main:1");

	const struct fingerprint_mpi_call_list *calls = &job_analyse(&job)->mpi.calls;

	assert_int_equal(calls->count, 1);
	assert_between(calls->items->share, 0.499, 0.501);
	return alloc_printf("%s < %s:%.0f", calls->items->name, calls->items->callers.items->name,
			    calls->items->callers.items->line);
}

static char *report_of(const struct fingerprint *fingerprint)
{
	char *text;
	size_t size, lines = 0;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	report_text(fingerprint, "job.whorl", stream);
	fclose(stream);
	for (const char *line = text; *line; line += strcspn(line, "\n") + 1, lines++) {
		AUTO_FREE char *copy = alloc_copy(line, strcspn(line, "\n"));

		assert_true(text_columns(copy) < 80);
	}
	assert_true(lines < 24);
	return text;
}

static void assert_reports(const struct fingerprint *fingerprint, const char *lines)
{
	AUTO_FREE char *text = report_of(fingerprint);

	if (!strstr(text, lines))
		fail_msg("no\n%s\nin\n%s", lines, text);
}

static void place(struct sampled_job *job, int32_t thread, enum time_state state, double since_s,
		  const char *stack)
{
	int32_t node = job_node(job, stack);

	array_push(&job->profile->call_tree.positions,
		   {thread, node, state, CALL_LOCK, since_s * SECOND_NS});
}

TEST(the_outermost_mpi_frame_names_the_call)
{
	assert_made(call_in("app/halo:4;libmpi.so.40/PMPI_Sendrecv;libmpi.so.40/PMPI_Recv"),
		    "MPI_Sendrecv < halo:4");
	assert_made(call_in("app/halo:4;libmpi_mpifh.so.40/ompi_wait_f;libmpi.so.40/0x10"),
		    "MPI_Wait < halo:4");
	assert_made(call_in("app/halo:4;libmpichfort.so.12/0x20;libmpich.so.12/PMPI_Bcast"),
		    "MPI_Bcast < halo:4");
	assert_made(call_in("app/sum:9;libmpi.so.40/PMPI_Reduce;app/user_op:2"),
		    "MPI_Reduce < sum:9");
	assert_made(call_in("job.py/step:7;MPI.so/wrapper;libmpi.so.40/PMPI_Barrier"),
		    "MPI_Barrier < step:7");
}

TEST(a_users_routine_is_no_mpi_call_whatever_its_name)
{
	assert_made(call_in("app/mpi_swap_:4;libmpi.so.40/PMPI_Send"), "MPI_Send < mpi_swap_:4");
	assert_made(call_in("app/halo:4;app/mpi_send_;app/PMPI_Send;libmpi.so.40/0x1"),
		    "MPI_Send < halo:4");
}

TEST(a_call_that_a_tail_call_hides_is_not_guessed)
{
	assert_made(
		call_in("app/sync:6;libmpi.so.40/ompi_coll_base_barrier;libmpi.so.40/PMPI_Recv"),
		"[unknown MPI call] < sync:6");
}

TEST(set_up_counts_only_while_a_rank_waits_for_the_others)
{
	JOB(job);

	for (int rank = 0; rank < 2; rank++)
		job_wait(&job, job_process(&job, rank), 0, 1, CALL_SLEEP,
			 "app/main:2;libmpi.so.40/PMPI_Init");
	run(&job, 1, 1, 1, "app/main:3;app/solve:8");
	run(&job, 1, 2, 1, "app/main:3;app/solve:8");
	run(&job, 2, 1, 0.5, "app/main:3;app/solve:8");
	run(&job, 2, 1, 0.5, "app/main:4;libmpi.so.40/PMPI_Recv");
	run(&job, 2, 2, 1, "app/main:5;libmpi.so.40/PMPI_Finalize");

	const struct fingerprint *fingerprint = job_analyse(&job);

	assert_between(fingerprint->mpi.time_share, 0.374, 0.376);
	assert_made(pick_from(fingerprint, "mpi.calls", "name share"),
		    "'MPI_Finalize' 0.25; 'MPI_Recv' 0.125");
	assert_reports(fingerprint, "MPI calls MPI_Finalize 67%, MPI_Recv 33% of MPI time\n");
}

TEST(the_report_names_what_a_user_can_change)
{
	JOB(job);

	job_process(&job, 0);
	run(&job, 1, 0, 0.45, "app/main:3;app/pack:12;libc.so.6/memcpy");
	run(&job, 1, 0, 0.05, "app/main:3;app/pack:11");
	run(&job, 1, 0, 0.15,
	    "app/main:4;app/halo:40;libmpi.so.40/PMPI_Recv;libmpi.so.40/opal_progress");
	run(&job, 1, 0, 0.15, "app/main:4;app/halo:40;libmpi.so.40/PMPI_Recv;libmpi.so.40/0x30");
	run(&job, 1, 0, 0.1, "app/main:5;liblzma.so.5/lzma_code;liblzma.so.5/0x10");
	run(&job, 1, 0, 0.1, "app/main:5;liblzma.so.5/lzma_code;liblzma.so.5/0x20");
	assert_reports(job_analyse(&job),
		       "Functions pack (app.c:12) 50%, mostly in memcpy (libc)\n"
		       "          MPI_Recv 30%, from halo (app.c:40)\n"
		       "          lzma_code (liblzma) 20%, from main (app.c:5)\n");
}

TEST(a_stripped_program_is_one_place_with_the_call_that_it_makes)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 1, 0, 0.1, "app/_start;app/0x10;app/0x20");
	job_wait(&job, 1, 0.1, 1, CALL_FILE,
		 "app/_start;app/0x10;app/0x30;libc.so.6/fwrite;libc.so.6/write");
	assert_reports(job_analyse(&job),
		       "Functions app (no symbols) 100%, mostly in fwrite (libc)\n");
}

TEST(a_long_stack_goes_on_in_a_second_line)
{
	JOB(job);

	job_wait(&job, job_process(&job, NO_RANK), 0, 10, CALL_LOCK, "app/main:1");
	place(&job, 1, TIME_BLOCKED, 0,
	      "app/main:1;app/simulate:2;app/write_checkpoint:3;app/flush_buffers:4;libc.so.6/"
	      "fsync");
	assert_reports(job_analyse(&job),
		       "Last seen app[101]: fsync < flush_buffers (app.c:4), waiting 10.0 s\n"
		       "            called from write_checkpoint < simulate < main\n");
}

TEST(the_report_looks_through_python)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 1, 0, 0.5,
	    "fit.py/solve:12;libopenblas.so.0/dgemm_;libopenblas.so.0/dgemm_kernel");
	run(&job, 1, 0, 0.3, "fit.py/parse:30;libpython3.12.so.1.0/PyDict_GetItem");
	run(&job, 1, 0, 0.2,
	    "fit.py/load:5;site-packages/a.py/read_csv:1;site-packages/b.py/read:9;p.so/scan");
	assert_reports(job_analyse(&job),
		       "Functions solve (fit.py:12) 50%, mostly in dgemm_kernel (libopenblas)\n"
		       "          parse (fit.py:30) 30%, mostly interpreted\n"
		       "          read (b.py:9) 20%, from load (fit.py:5), mostly in scan (p)\n"
		       "Python    30% of the time is interpreted Python");
}

TEST(the_report_says_why_python_frames_are_missing)
{
	JOB(job);

	run(&job, job_process(&job, NO_RANK), 0, 1, "python3.99/_PyEval_EvalFrameDefault");
	array_push(&job.profile->absences,
		   {alloc_string("python"), NAN, WORDS("Python 3.99 is not known")});
	assert_reports(job_analyse(&job), "no Python frames: Python 3.99 is not known\n");
	assert_true(isnan(job.fingerprint->stacks.python_share));
}

TEST(ranks_in_one_call_are_merged_wherever_they_spin)
{
	JOB(job);

	for (int rank = 0; rank < 6; rank++) {
		int32_t thread = job_process(&job, rank);
		AUTO_FREE char *stack =
			alloc_printf("libc.so.6/__libc_start_main;app/main:3;app/"
				     "exchange:40;libmpi.so.40/PMPI_Recv;libmpi.so.40/0x%d",
				     rank);

		run(&job, thread, 0, 1, "app/main:2");
		for (int bin = 1; bin < JOB_BINS && rank != 3; bin++)
			run(&job, thread, bin, 1, stack);
		if (rank == 3)
			place(&job, thread, TIME_BLOCKED, 1,
			      "app/main:2;libc.so.6/pthread_mutex_lock;libc.so.6/futex_wait");
		else
			place(&job, thread, TIME_RUNNING, 9.9, stack);
	}
	assert_made(pick_from(job_analyse(&job), "stacks.positions", "ranks is_waiting duration_s"),
		    "[0,1,2,4,5] false 8.5; [3] true 9.0");
	assert_reports(
		job.fingerprint,
		"Last seen ranks 0-2,4-5: MPI_Recv < exchange (app.c:40) < main, there for 8.5 s\n"
		"          rank 3: pthread_mutex_lock < main (app.c:2), waiting 9.0 s\n");
}

TEST(long_names_and_many_stacks_still_fit_the_screen)
{
	JOB(job);

	for (int rank = 0; rank < 100; rank++) {
		AUTO_FREE char *stack =
			alloc_printf("app/void outer::inner::Solver<std::vector<int> "
				     ">::advance_%d\033[2J_%0*d(int) const:7",
				     rank % 70, rank % 70, 0);
		int32_t thread = job_process(&job, rank);

		run(&job, thread, 0, 0.1, stack);
		place(&job, thread, TIME_RUNNING, 9.9, stack);
	}

	AUTO_FREE char *text = report_of(job_analyse(&job));

	assert_int_equal(job.fingerprint->stacks.position_count, 70);
	assert_non_null(strstr(text, "more stacks"));
	assert_non_null(strstr(text, "Functions "));
	assert_null(strchr(text, '\033'));
}

TEST(a_wait_keeps_the_users_line_and_no_private_name)
{
	JOB(job);

	job_wait(&job, job_process(&job, NO_RANK), 0, 10, CALL_LOCK, "app/main:1");
	job_process(&job, NO_RANK);
	job_process(&job, NO_RANK);
	place(&job, 1, TIME_BLOCKED, 0,
	      "dead.py/one:6;libc.so.6/__new_sem_wait_slow64;libc.so.6/"
	      "__futex_abstimed_wait_common");
	place(&job, 2, TIME_BLOCKED, 0,
	      "dead.py/two:9;libc.so.6/sem_clockwait;libc.so.6/__futex_abstimed_wait_common");
	place(&job, 3, TIME_BLOCKED, 0,
	      "app/take_both_locks:12;libc.so.6/pthread_cond_clockwait_at_some_length");
	assert_reports(job_analyse(&job), "app[101]: one (dead.py:6), waiting");
	assert_reports(job.fingerprint, "app[102]: sem_clockwait < two (dead.py:9), waiting");
	assert_reports(job.fingerprint, " < take_both_locks (app.c:12), waiting");
}

TEST(openmp_workers_outside_a_body_are_waiting)
{
	JOB(job);

	job_process(&job, NO_RANK);
	run(&job, 1, 0, 0.4, "libc.so.6/start_thread;libgomp.so.1/0x10;libgomp.so.1/0x20");
	run(&job, 1, 0, 0.3, "libc.so.6/start_thread;libomp.so/__kmp_wait;libc.so.6/sched_yield");
	run(&job, 1, 0, 0.3, "libc.so.6/start_thread;libgomp.so.1/0x10;app/relax:4");
	assert_reports(job_analyse(&job),
		       "Functions OpenMP threads waiting between regions or at their ends 70%\n"
		       "          relax (app.c:4) 30%\n");
}

TEST(an_unknown_address_is_not_blamed_on_symbols)
{
	JOB(job);

	run(&job, job_process(&job, NO_RANK), 0, 1, "cut;libc.so.6/0xffffffffffffffff");
	assert_reports(job_analyse(&job), "Functions libc (process too brief) 100%\n");
	assert_made(pick_from(job.fingerprint, "functions", "name"), "'libc.so.6+0x?'; '[cut]'");
}

TEST(a_generated_wrapper_is_not_the_users_code)
{
	JOB(job);

	run(&job, job_process(&job, NO_RANK), 0, 1,
	    "fit.py/rank:5;wrapper.py/public_api:200;site-packages/a.py/sort:9");
	text_set(&job.profile->call_tree.sources.items[1], "<__array_function__ internals>");
	assert_reports(job_analyse(&job), "sort (a.py:9) 100%, from rank (fit.py:5)");
}

TEST(large_counts_have_separators)
{
	JOB(job);

	run(&job, job_process(&job, NO_RANK), 0, 1, "app/main:1");
	job_analyse(&job);
	job.fingerprint->dropped.trace_events = 1234567;
	assert_reports(job.fingerprint, "1,234,567 trace events");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_outermost_mpi_frame_names_the_call),
		cmocka_unit_test(a_users_routine_is_no_mpi_call_whatever_its_name),
		cmocka_unit_test(a_call_that_a_tail_call_hides_is_not_guessed),
		cmocka_unit_test(set_up_counts_only_while_a_rank_waits_for_the_others),
		cmocka_unit_test(the_report_names_what_a_user_can_change),
		cmocka_unit_test(a_stripped_program_is_one_place_with_the_call_that_it_makes),
		cmocka_unit_test(a_long_stack_goes_on_in_a_second_line),
		cmocka_unit_test(the_report_looks_through_python),
		cmocka_unit_test(the_report_says_why_python_frames_are_missing),
		cmocka_unit_test(ranks_in_one_call_are_merged_wherever_they_spin),
		cmocka_unit_test(long_names_and_many_stacks_still_fit_the_screen),
		cmocka_unit_test(a_wait_keeps_the_users_line_and_no_private_name),
		cmocka_unit_test(openmp_workers_outside_a_body_are_waiting),
		cmocka_unit_test(an_unknown_address_is_not_blamed_on_symbols),
		cmocka_unit_test(a_generated_wrapper_is_not_the_users_code),
		cmocka_unit_test(large_counts_have_separators),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
