! Usage: bindings SECONDS, on two ranks.
! Rank 0 computes while rank 1 waits for it, in one call of each of MPI's three Fortran bindings.
! Each rank prints its own timers.
module fluid
  implicit none
  real(8) :: field(1024) = 1
contains
  real(8) function now()
    integer(8) :: ticks, rate
    call system_clock(ticks, rate)
    now = real(ticks, 8) / rate
  end function

  subroutine relax(seconds)
    real(8), intent(in) :: seconds
    real(8) :: deadline
    integer :: i, pass
    deadline = now() + seconds
    do while (now() < deadline)
      do pass = 1, 100
        do i = 2, size(field)
          field(i) = (field(i) + field(i - 1)) / 2
        end do
      end do
    end do
  end subroutine

  subroutine advect(seconds)
    real(8), intent(in) :: seconds
    real(8) :: deadline
    integer :: i, pass
    deadline = now() + seconds
    do while (now() < deadline)
      do pass = 1, 100
        do i = 2, size(field)
          field(i) = sqrt(field(i - 1))
        end do
      end do
    end do
  end subroutine
end module

subroutine with_header(value)
  implicit none
  include 'mpif.h'
  integer :: value, total, status
  call mpi_allreduce(value, total, 1, mpi_integer, mpi_sum, mpi_comm_world, status)
  value = total / 2
end subroutine

subroutine with_module(value)
  use mpi
  implicit none
  integer :: value, status
  call mpi_barrier(mpi_comm_world, status)
  value = value + status
end subroutine

subroutine with_f08(value)
  use mpi_f08
  implicit none
  integer :: value
  call mpi_bcast(value, 1, mpi_integer, 0, mpi_comm_world)
  value = abs(value)
end subroutine

program bindings
  use fluid
  use mpi_f08
  implicit none
  integer, parameter :: rounds = 5
  character(32) :: argument
  real(8) :: turn, mark, spent(5) = 0
  integer :: rank, round, value = 1

  call get_command_argument(1, argument)
  read (argument, *) turn
  turn = turn / rounds
  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, rank)
  mark = now()
  do round = 1, rounds
    if (rank == 0) call relax(turn * 0.5)
    call charge(1)
    call with_header(value)
    call charge(3)
    if (rank == 0) call relax(turn * 0.2)
    call charge(1)
    call with_module(value)
    call charge(4)
    if (rank == 0) call advect(turn * 0.3)
    call charge(2)
    call with_f08(value)
    call charge(5)
  end do
  print '(a, i0, 5(a, es12.5), a)', '{"rank": ', rank, ', "relax": ', spent(1), &
    ', "advect": ', spent(2), ', "MPI_Allreduce": ', spent(3), ', "MPI_Barrier": ', spent(4), &
    ', "MPI_Bcast": ', spent(5), '}'
  call mpi_finalize()
contains
  subroutine charge(timer)
    integer, intent(in) :: timer
    spent(timer) = spent(timer) + now() - mark
    mark = now()
  end subroutine
end program
