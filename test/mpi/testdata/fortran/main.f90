! Runs the parts that the arguments name.
program main
  use mpi_f08
  use checks
  implicit none
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
  character(20) :: part
  integer :: i, provided, length

  call MPI_Init_thread(MPI_THREAD_MULTIPLE, provided)
  call check(provided == MPI_THREAD_MULTIPLE, 'the thread level')
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  next = modulo(rank + 1, ranks)
  previous = modulo(rank - 1, ranks)
  do i = 1, command_argument_count()
    call get_command_argument(i, part)
    select case (part)
    case ('library')
      call MPI_Get_library_version(version, length)
      if (rank == 0) print '(a)', version(:length)
      if (rank == 0) call print_fortran_library()
    case ('include'); call test_include()
    case ('module'); call test_module()
    case ('f08'); call test_f08()
    case ('callbacks'); call test_callbacks()
    case ('threads'); call test_attribute_in_threads()
    case ('optimised'); call test_persistent_variables(); call test_absolute_address()
    case ('sections'); call test_sections()
    case ('copies'); call test_copies()
    case ('partitions'); call test_partitions()
    case ('components'); call test_components()
    case ('refusals'); call test_refusals()
    case ('mixed'); call test_mixed()
    case ('spawn'); call test_spawn()
    case ('child'); call be_child(); exit
    case ('fatal'); call overrun_section()
    case ('abort'); call log_and_abort()
    case ('death'); call test_death()
    case default; call check(.false., 'the part '//part)
    end select
  end do
  call MPI_Finalize()
end program
