! coarray_ring [error | stop]
! Each image writes its number to the next one, and prints what it was given. With `error`, the last
! image then runs ERROR STOP 7 while the others wait for it. With `stop`, every image runs STOP 3.
program coarray_ring
  use iso_fortran_env, only: output_unit
  implicit none
  ! With MPICH 4.0, images that share a host read wrong values from a coarray of only 4 bytes.
  integer :: received(4)[*]
  character(len=8) :: ending

  call get_command_argument(1, ending)
  sync all
  received(1)[mod(this_image(), num_images()) + 1] = this_image()
  sync all
  print '(i0, " of ", i0, " got ", i0)', this_image(), num_images(), received(1)
  flush (output_unit)
  sync all
  if (ending == 'error' .and. this_image() == num_images()) error stop 7
  if (ending == 'stop') stop 3
  sync all
end program
