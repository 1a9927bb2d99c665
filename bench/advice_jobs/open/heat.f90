! Usage: heat serial|parallel. Each step has a parallel update, and a source term that may not be.
program heat
  implicit none
  integer, parameter :: cells = 40000
  real(8) :: temperature(cells) = 1, source(cells) = 0
  character(8) :: mode
  integer :: step

  call get_command_argument(1, mode)
  do step = 1, 400
    call radiate(mode == 'parallel')
    call conduct()
  end do
  print *, sum(temperature)

contains

  subroutine radiate(is_parallel)
    logical, intent(in) :: is_parallel
    integer :: i, band
    !$omp parallel do if (is_parallel)
    do i = 1, cells, 100
      do band = 1, 48
        source(i:i + 99) = sqrt(source(i:i + 99) + temperature(i:i + 99)) / band
      end do
    end do
  end subroutine

  subroutine conduct()
    integer :: i, sweep
    !$omp parallel do
    do i = 1, cells, 100
      do sweep = 1, 24
        temperature(i:i + 99) = sqrt(temperature(i:i + 99) + source(i:i + 99)) / sweep
      end do
    end do
  end subroutine
end program
