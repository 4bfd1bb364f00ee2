! Callbacks of each kind, through mpi_f08.
module callbacks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use checks
  implicit none
contains
  subroutine larger(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(MPI_COUNT_KIND) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: in(:), inout(:)
    call c_f_pointer(invec, in, [len])
    call c_f_pointer(inoutvec, inout, [len])
    if (datatype == MPI_INTEGER) inout = max(in, inout)
  end subroutine

  subroutine comm_failed(comm, error_code)
    type(MPI_Comm) :: comm
    integer :: error_code
    seen_handle = comm%MPI_VAL
    call MPI_Error_class(error_code, seen_code)
  end subroutine

  subroutine file_failed(file, error_code)
    type(MPI_File) :: file
    integer :: error_code
    seen_handle = file%MPI_VAL
    call MPI_Error_class(error_code, seen_code)
  end subroutine

  subroutine copy_type(oldtype, type_keyval, extra_state, attribute_val_in, attribute_val_out, flag, ierror)
    type(MPI_Datatype) :: oldtype
    integer :: type_keyval, ierror
    integer(MPI_ADDRESS_KIND) :: extra_state, attribute_val_in, attribute_val_out
    logical :: flag
    seen_handle = oldtype%MPI_VAL
    attribute_val_out = attribute_val_in + extra_state
    flag = .true.
    ierror = MPI_SUCCESS
  end subroutine

  subroutine delete_unless_odd(comm, comm_keyval, attribute_val, extra_state, ierror)
    type(MPI_Comm) :: comm
    integer :: comm_keyval, ierror
    integer(MPI_ADDRESS_KIND) :: attribute_val, extra_state
    calls = calls + 1
    ierror = merge(MPI_ERR_OTHER, MPI_SUCCESS, btest(attribute_val, 0) .and. calls == 1)
  end subroutine

  subroutine query(extra_state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_SOURCE = MPI_PROC_NULL
    call MPI_Status_set_elements(status, MPI_REAL, int(extra_state), ierror)
  end subroutine

  subroutine release(extra_state, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    integer :: ierror
    extra_state = 0
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(extra_state, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: extra_state
    logical :: complete
    integer :: ierror
    if (.not. complete) extra_state = extra_state + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine write_plus_state(userbuf, datatype, count, filebuf, position, extra_state, ierror)
    type(c_ptr), value :: userbuf, filebuf
    type(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(MPI_ADDRESS_KIND) :: extra_state
    integer, pointer :: user(:), file(:)
    call c_f_pointer(userbuf, user, [position + count])
    call c_f_pointer(filebuf, file, [count])
    file = user(position + 1:) + int(extra_state)
    ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine

  subroutine four_bytes(datatype, extent, extra_state, ierror)
    type(MPI_Datatype) :: datatype
    integer(MPI_ADDRESS_KIND) :: extent, extra_state
    integer :: ierror
    extent = 4
    ierror = MPI_SUCCESS
  end subroutine
end module

subroutine test_callbacks()
  use callbacks
  implicit none
  type(MPI_Op) :: op
  type(MPI_Comm) :: comm, dup
  type(MPI_Datatype) :: datatype
  type(MPI_Errhandler) :: handler
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  type(MPI_File) :: file
  integer(MPI_ADDRESS_KIND), volatile :: state
  integer(MPI_ADDRESS_KIND) :: value
  integer :: pair(2), key, e
  logical :: flag

  call MPI_Op_create_c(larger, .false., op)
  call MPI_Allreduce([rank, -rank], pair, 2, MPI_INTEGER, op, MPI_COMM_WORLD)
  call check(all(pair == [ranks - 1, 0]), 'an operation with large counts')
  call MPI_Op_free(op)

  call MPI_Comm_dup(MPI_COMM_SELF, comm)
  call MPI_Comm_create_errhandler(comm_failed, handler)
  call MPI_Comm_set_errhandler(comm, handler)
  call MPI_Errhandler_free(handler)
  call MPI_Bcast(e, 1, MPI_INTEGER, 9, comm)
  call check(seen_handle == comm%MPI_VAL .and. seen_code == MPI_ERR_ROOT, 'a communicator''s error handler')

  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete_unless_odd, key, 0_8)
  call MPI_Comm_set_attr(comm, key, 2_8**40 + 1)
  call MPI_Comm_dup(comm, dup)
  calls = 0
  call MPI_Comm_delete_attr(dup, key, e)
  call MPI_Comm_get_attr(dup, key, value, flag)
  call check(e /= MPI_SUCCESS .and. flag .and. value == 2_8**40 + 1, 'an attribute that is not deleted')
  e = key
  call MPI_Comm_free_keyval(key)
  call MPI_Comm_free_keyval(e) ! harmless while it is in use
  call MPI_Comm_free(dup)
  call MPI_Comm_free(comm)
  call check(calls == 3, 'deleting attributes')

  call MPI_Type_create_keyval(copy_type, MPI_TYPE_NULL_DELETE_FN, key, -2_8**35)
  call MPI_Type_set_attr(MPI_REAL, key, 1_8)
  call MPI_Type_dup(MPI_REAL, datatype)
  call MPI_Type_get_attr(datatype, key, value, flag)
  call check(flag .and. value == 1 - 2_8**35 .and. seen_handle == MPI_REAL%MPI_VAL, 'copying an attribute')
  call MPI_Type_free(datatype)
  call MPI_Type_delete_attr(MPI_REAL, key)

  state = 4
  call MPI_Grequest_start(query, release, cancel, state, request)
  call MPI_Cancel(request)
  call MPI_Grequest_complete(request)
  call MPI_Wait(request, status)
  call MPI_Get_count(status, MPI_REAL, e)
  call check(e == 5 .and. state == 0 .and. status%MPI_SOURCE == MPI_PROC_NULL, 'a generalized request')

  call MPI_Register_datarep('shifted ', MPI_CONVERSION_FN_NULL, write_plus_state, four_bytes, 100_8)
  call MPI_File_open(MPI_COMM_WORLD, ' shifted.data ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                     MPI_INFO_NULL, file)
  call MPI_File_create_errhandler(file_failed, handler)
  call MPI_File_set_errhandler(file, handler)
  call MPI_File_set_view(file, 8_8*rank, MPI_INTEGER, MPI_INTEGER, 'shifted', MPI_INFO_NULL)
  call MPI_File_write_at(file, 0_8, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_read_at(file, 0_8, pair, 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  call check(all(pair == [101, 102]), 'a data representation')
  call MPI_File_read_at(file, 0_8, pair, -1, MPI_INTEGER, MPI_STATUS_IGNORE)
  call check(seen_handle == file%MPI_VAL .and. seen_code == MPI_ERR_COUNT, 'a file''s error handler')
  call MPI_File_close(file)
  call check(file == MPI_FILE_NULL, 'a closed file')
end subroutine

! One thread replaces an attribute while another reads it.
subroutine test_attribute_in_threads()
  use mpi_f08
  use checks
  implicit none
  integer(MPI_ADDRESS_KIND) :: value
  integer :: key, i
  logical :: flag

  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, 0_8)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, 7_8)
  !$omp parallel do num_threads(2) schedule(static, 1) private(value, flag)
  do i = 1, 40000
    if (mod(i, 2) == 0) call MPI_Comm_set_attr(MPI_COMM_SELF, key, 7_8)
    call MPI_Comm_get_attr(MPI_COMM_SELF, key, value, flag)
    call check(flag .and. value == 7, 'an attribute that is being replaced')
  end do
end subroutine
