! Particles in a wave. The push is threaded, and the diagnostic of each step is not.
program plasma
  implicit none
  integer, parameter :: n = 400000
  real(8), allocatable :: x(:), v(:)
  real(8) :: total = 0
  integer :: step
  allocate (x(n), v(n))
  call random_number(x)
  call random_number(v)
  do step = 1, 70
    call push()
    total = total + bunching()
  end do
  print *, total
contains
  subroutine push()
    integer :: i
    !$omp parallel do
    do i = 1, n
      v(i) = v(i) + 0.01d0*sin(x(i))
      x(i) = x(i) + 0.01d0*v(i)
    end do
  end subroutine
  function bunching() result(s)
    real(8) :: s
    integer :: i, m
    s = 0
#ifdef PARALLEL
    !$omp parallel do reduction(+:s)
#endif
    do i = 1, n
      do m = 1, 3
        s = s + cos(m*x(i))*exp(-v(i)**2)
      end do
    end do
  end function
end program
