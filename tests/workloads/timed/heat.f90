! Usage: heat SECONDS. Solves the heat equation on two OpenMP threads, and saves checkpoints.
! It prints the time that its threads spent in each procedure.
module timers
  use omp_lib
  implicit none
  character(*), parameter :: names(*) = [character(12) :: &
    'relax', 'add_sources', 'accumulate', 'residual', 'checkpoint', 'await_input']
  real(8) :: spent(size(names)) = 0
contains
  subroutine charge(name, began)
    character(*), intent(in) :: name
    real(8), intent(in) :: began
    real(8) :: seconds
    integer :: i
    seconds = omp_get_wtime() - began
    do i = 1, size(names)
      if (names(i) /= name) cycle
      !$omp atomic
      spent(i) = spent(i) + seconds
    end do
  end subroutine
end module

module solver
  use timers
  use iso_c_binding
  implicit none
  integer, parameter :: n = 900
  real(8) :: u(n, n) = 0, v(n, n) = 0, moments(n) = 0
  interface
    integer(c_int) function usleep(microseconds) bind(c)
      import
      integer(c_int), value :: microseconds
    end function
  end interface
contains
  subroutine relax()
    real(8) :: began
    integer :: sweep, j
    !$omp parallel private(began, sweep)
    began = omp_get_wtime()
    do sweep = 1, 20
      !$omp do
      do j = 2, n - 1
        v(2:n-1, j) = (u(:n-2, j) + u(3:, j) + u(2:n-1, j-1) + u(2:n-1, j+1)) / 4
      end do
      !$omp do
      do j = 2, n - 1
        u(:, j) = v(:, j)
      end do
    end do
    call charge('relax', began)
    !$omp end parallel
  end subroutine

  ! The columns differ in length, so one thread waits for the other.
  subroutine add_sources(time)
    real(8), intent(in) :: time
    real(8) :: began
    integer :: i, j
    !$omp parallel private(began)
    began = omp_get_wtime()
    !$omp do
    do j = 1, n
      do i = 1, j
        u(i, j) = u(i, j) + sin(i * time) * exp(-real(j, 8) / i / n)
      end do
    end do
    call charge('add_sources', began)
    !$omp end parallel
  end subroutine

  subroutine accumulate()
    real(8) :: began
    !$omp parallel private(began)
    began = omp_get_wtime()
    !$omp critical
    moments = moments + sum(log(1 + abs(u)), dim=1)
    !$omp end critical
    call charge('accumulate', began)
    !$omp end parallel
  end subroutine

  real(8) function residual()
    real(8) :: began
    began = omp_get_wtime()
    residual = norm2(u - transpose(v)) + maxval(matmul(u(:300, :), v(:, :300)))
    call charge('residual', began)
  end function

  subroutine checkpoint(error)
    real(8), intent(in) :: error
    real(8) :: began
    integer :: file
    began = omp_get_wtime()
    open(newunit=file, file='heat.dat', form='unformatted', status='replace')
    write(file) error, moments, u, v
    close(file)
    call charge('checkpoint', began)
  end subroutine

  subroutine await_input()
    real(8) :: began
    began = omp_get_wtime()
    if (usleep(15000) /= 0) stop 1
    call charge('await_input', began)
  end subroutine
end module

program heat
  use solver
  implicit none
  character(20) :: word
  real(8) :: seconds, start, wall
  integer :: i
  start = omp_get_wtime()
  call get_command_argument(1, word)
  read(word, *) seconds
  call omp_set_num_threads(2)
  do while (omp_get_wtime() - start < seconds)
    call add_sources(omp_get_wtime() - start)
    call relax()
    call accumulate()
    call checkpoint(residual())
    call await_input()
  end do
  wall = omp_get_wtime() - start
  print '(2(a, f12.6), a, *(3a, f12.6, a))', '{"wall_s":', wall, ', "thread_s":', 2 * wall, &
    ', "functions": {', ('"', trim(names(i)), '":', spent(i), &
    merge(', ', '}}', i < size(names)), i = 1, size(names))
end program
