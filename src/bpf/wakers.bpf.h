/* Sums each thread's blocked time by the thread of the job that ended the wait. */
#pragma once

#include "bpf/waits.bpf.h"

/*
 * A timer or a device wakes a thread from an interrupt, which can hit any other thread. So the
 * current thread is the waker only if it is in a call that ends such a wait.
 */
static __always_inline __u32 wake_by_call(int number, __u32 waits_in)
{
	bool is_lock = waits_in == CALL_LOCK;

	switch (number) {
	case __NR_futex:
	case __NR_semop:
	case __NR_semtimedop:
	case __NR_flock:
		return is_lock ? WAKE_BY_LOCK : WAKE_COUNT;
	case __NR_write:
	case __NR_writev:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
	case __NR_sendfile:
	case __NR_splice:
	case __NR_vmsplice:
		return is_lock ? WAKE_COUNT : WAKE_BY_WRITE;
	case __NR_read:
	case __NR_readv:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
		return is_lock ? WAKE_COUNT : WAKE_BY_READ;
	case __NR_close:
	case __NR_shutdown:
	case __NR_exit:
	case __NR_exit_group:
		return WAKE_BY_END;
	default:
		return WAKE_COUNT;
	}
}

/* Unlike sched_wakeup, this always runs on the waker's CPU. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *context)
{
	struct thread *thread = thread_find_among_all((void *)context[0]);

	if (!thread || (thread->wait_call != CALL_LOCK && thread->wait_call != CALL_PIPE &&
			thread->wait_call != CALL_SOCKET))
		return 0;

	const struct thread *waker = thread_find_among_all(current_task());

	thread->waker = 0;
	if (!waker || waker == thread || waker->who.recording != thread->who.recording ||
	    waker->is_hidden || thread->is_hidden)
		return 0;

	thread->wake = wake_by_call(call_number_of(waker), thread->wait_call);
	thread->waker = thread->wake < WAKE_COUNT ? waker->who.thread : 0;
	return 0;
}

/* A thread with more wakers than slots may report a burst of new ones, and then one per interval.
 */
#define NEW_WAKER_INTERVAL_NS 10000000ULL
#define NEW_WAKER_BURST 64

/* The slots are reused in turn. A record takes the sums to the recorder first. */
__noinline __u32 free_waker_slot(struct thread *thread)
{
	if (!thread)
		return WAKER_SLOTS;

	__u64 slot = thread->next_waker_slot % WAKER_SLOTS;

	if (thread->totals.wakers[slot].thread) {
		if (!take_credit(&thread->waker_credit_ns, thread->since_ns, NEW_WAKER_INTERVAL_NS,
				 NEW_WAKER_BURST))
			return WAKER_SLOTS;
		record_plain(RECORD_WAKERS, thread, (void *)thread->task);
	}
	thread->totals.wakers[slot] = (struct waker_totals){
		.thread = thread->waker, .wake = thread->wake, .turn = thread->next_waker_slot++};
	return slot;
}

/* This waits until the thread runs, because the hook on switches has the code to send records. */
static __always_inline void count_waker(struct thread *thread)
{
	__u64 slot = 0;

	while (slot < WAKER_SLOTS && (thread->totals.wakers[slot].thread != thread->waker ||
				      thread->totals.wakers[slot].wake != thread->wake))
		slot++;
	if (slot == WAKER_SLOTS)
		slot = free_waker_slot(thread);
	barrier_var(slot);
	if (slot < WAKER_SLOTS) {
		thread->totals.wakers[slot].blocked_ns += thread->woken_after_ns;
		thread->totals.wakers[slot].count++;
	} else {
		count(thread, COUNTER_UNLISTED_WAKER_NS, thread->woken_after_ns);
	}
	thread->waker = 0;
}
