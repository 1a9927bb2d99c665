#include "unit.h"

#include <math.h>

#include "control/dispatch/choice.h"

/* Two applications, each with a back end on CPUs and one on the device that they share. */
struct dispatch_scene {
	struct shared_device device;
	struct application applications[2], *pointers[2];
	struct back_end back_ends[2][2], *lists[2][2];
	application_list list;
};

enum {
	CPU,
	FAST
};

static void set_up(struct dispatch_scene *scene, const double goals_s[2], double cpu_s,
		   double fast_s)
{
	*scene = (struct dispatch_scene){.device = {"gpu", 1, 0}, .list = {scene->pointers, 2, 2}};
	for (int i = 0; i < 2; i++) {
		struct application *application = scene->pointers[i] = &scene->applications[i];

		*application =
			(struct application){goals_s[i], .back_ends = {scene->lists[i], 2, 2}};
		TAILQ_INIT(&application->queue);
		*(scene->lists[i][CPU] = &scene->back_ends[i][CPU]) =
			(struct back_end){application, NULL, 1, .service_s = cpu_s};
		*(scene->lists[i][FAST] = &scene->back_ends[i][FAST]) =
			(struct back_end){application, &scene->device, 1, .service_s = fast_s};
	}
}

TEST(the_device_goes_to_the_one_at_risk_and_not_to_the_oldest)
{
	struct dispatch_scene scene;
	struct queue_entry patient = {.arrived_s = 0}, urgent = {.arrived_s = 0.09};

	set_up(&scene, (double[]){1, 0.05}, 0.03, 0.005);
	choice_enqueue(&scene.applications[0], &patient);
	choice_enqueue(&scene.applications[1], &urgent);
	assert_ptr_equal(choice_next(&scene.list, 0.1).back_end, &scene.back_ends[1][FAST]);
	assert_ptr_equal(choice_next(&scene.list, 0.1).back_end, &scene.back_ends[0][CPU]);
	assert_null(choice_next(&scene.list, 0.1).back_end);
}

TEST(a_cpu_that_is_too_slow_gets_only_what_the_device_cannot_save)
{
	struct dispatch_scene scene;
	struct queue_entry entries[8];

	set_up(&scene, (double[]){0.05, 1}, 0.2, 0.01);
	scene.device.busy = 1;
	for (int i = 0; i < 8; i++) {
		entries[i].arrived_s = 0;
		choice_enqueue(&scene.applications[0], &entries[i]);
		if (i < 4)
			assert_null(choice_next(&scene.list, 0).back_end);
	}
	assert_ptr_equal(choice_next(&scene.list, 0).entry, &entries[4]);
	choice_finish(&scene.back_ends[0][CPU], NAN);
	scene.back_ends[0][FAST].is_down = true;
	assert_ptr_equal(choice_next(&scene.list, 0).entry, &entries[0]);
}

static void play(struct dispatch_scene *scene, struct seed *seed)
{
	struct queue_entry entries[200];
	int sent[COUNT_OF(entries)] = {0};
	size_t arrived = 0, done = 0;

	for (int step = 0; done < COUNT_OF(entries); step++) {
		struct back_end *some =
			&scene->back_ends[random_below(seed, 2)][random_below(seed, 2)];

		assert_true(step < 100000);
		if (arrived < COUNT_OF(entries) && random_below(seed, 2)) {
			entries[arrived].arrived_s = step * 1e-3;
			choice_enqueue(some->application, &entries[arrived++]);
		} else if (some->busy) {
			choice_finish(some, 0.05 * erand48(seed->state));
			done++;
		} else {
			some->is_down = !random_below(seed, 4);
		}
		for (struct routing_choice next;
		     (next = choice_next(&scene->list, step * 1e-3)).back_end;) {
			assert_false(next.back_end->is_down || sent[next.entry - entries]++);
			assert_true(next.back_end->busy == 1 && scene->device.busy <= 1);
		}
		for (int i = 0; i < 2; i++)
			assert_true(scene->device.busy || !scene->applications[i].queued ||
				    scene->back_ends[i][FAST].is_down);
	}
}

TEST(each_request_goes_once_to_a_live_free_slot_and_the_device_never_idles)
{
	struct seed seed = {{5}};

	for (int trial = 0; trial < 100; trial++) {
		struct dispatch_scene scene;

		set_up(&scene, (double[]){0.2 * erand48(seed.state), 0.2 * erand48(seed.state)}, 0,
		       0);
		play(&scene, &seed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_device_goes_to_the_one_at_risk_and_not_to_the_oldest),
		cmocka_unit_test(a_cpu_that_is_too_slow_gets_only_what_the_device_cannot_save),
		cmocka_unit_test(
			each_request_goes_once_to_a_live_free_slot_and_the_device_never_idles),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
