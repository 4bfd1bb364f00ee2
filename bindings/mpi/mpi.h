/* The MPI 5.0 standard ABI, as far as Sennit has it. The standard fixes every value here, so a
 * program compiled with this header also runs on another library with that ABI. */
#ifndef SENNIT_MPI_H
#define SENNIT_MPI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MPI_VERSION 5
#define MPI_SUBVERSION 0
#define MPI_ABI_VERSION 1
#define MPI_ABI_SUBVERSION 0

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef struct {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

/* Handles are integers in pointer types. The structs are never defined, but their names are part
 * of C++ symbols. */
typedef struct MPI_ABI_Comm *MPI_Comm;
typedef struct MPI_ABI_Datatype *MPI_Datatype;
typedef struct MPI_ABI_Errhandler *MPI_Errhandler;
typedef struct MPI_ABI_File *MPI_File;
typedef struct MPI_ABI_Group *MPI_Group;
typedef struct MPI_ABI_Info *MPI_Info;
typedef struct MPI_ABI_Message *MPI_Message;
typedef struct MPI_ABI_Op *MPI_Op;
typedef struct MPI_ABI_Request *MPI_Request;
typedef struct MPI_ABI_Session *MPI_Session;
typedef struct MPI_ABI_Win *MPI_Win;
typedef struct MPI_T_cvar_handle_t *MPI_T_cvar_handle;

#include "mpi_constants.h"

typedef void MPI_User_function(void *in, void *inout, int *count, MPI_Datatype *type);
typedef void MPI_Comm_errhandler_function(MPI_Comm *comm, int *code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int key, void *value, void *state);

#define MPI_COMM_NULL_COPY_FN ((MPI_Comm_copy_attr_function *)0)
#define MPI_COMM_DUP_FN ((MPI_Comm_copy_attr_function *)1)
#define MPI_COMM_NULL_DELETE_FN ((MPI_Comm_delete_attr_function *)0)

/* Each function also has its PMPI_ name. The build reads the lines below, so keep each on one line.
 * SENNIT_OWN is written in C and SENNIT_GO in Go. SENNIT_ALIAS does the same as another function, and
 * SENNIT_BLOCKING is the blocking form of a non-blocking one. */
#define SENNIT_OWN(result, name, parameters) result name parameters; result P##name parameters
#define SENNIT_GO(name, parameters) SENNIT_OWN(int, name, parameters)
#define SENNIT_ALIAS(name, other, parameters) SENNIT_OWN(int, name, parameters)
#define SENNIT_BLOCKING(name, nonblocking, parameters) SENNIT_OWN(int, name, parameters)

/* Start, end and the environment */
SENNIT_OWN(int, MPI_Init, (int *argc, char ***argv));
SENNIT_OWN(int, MPI_Init_thread, (int *argc, char ***argv, int required, int *provided));
SENNIT_GO(MPI_Finalize, (void));
SENNIT_OWN(int, MPI_Abort, (MPI_Comm comm, int code));
SENNIT_OWN(int, MPI_Initialized, (int *flag));
SENNIT_OWN(int, MPI_Finalized, (int *flag));
SENNIT_GO(MPI_Query_thread, (int *provided));
SENNIT_GO(MPI_Is_thread_main, (int *flag));
SENNIT_GO(MPI_Get_version, (int *version, int *subversion));
SENNIT_GO(MPI_Get_library_version, (char *version, int *length));
SENNIT_GO(MPI_Abi_get_version, (int *major, int *minor));
SENNIT_GO(MPI_Abi_get_info, (MPI_Info *info));
SENNIT_GO(MPI_Get_processor_name, (char *name, int *length));
SENNIT_OWN(double, MPI_Wtime, (void));
SENNIT_OWN(double, MPI_Wtick, (void));
SENNIT_OWN(int, MPI_Pcontrol, (const int level, ...));
SENNIT_GO(MPI_Alloc_mem, (MPI_Aint size, MPI_Info info, void *base));
SENNIT_GO(MPI_Free_mem, (void *base));

/* Info objects */
SENNIT_GO(MPI_Info_create, (MPI_Info *info));
SENNIT_GO(MPI_Info_dup, (MPI_Info info, MPI_Info *result));
SENNIT_GO(MPI_Info_free, (MPI_Info *info));
SENNIT_GO(MPI_Info_set, (MPI_Info info, const char *key, const char *value));
SENNIT_GO(MPI_Info_delete, (MPI_Info info, const char *key));
SENNIT_GO(MPI_Info_get, (MPI_Info info, const char *key, int most, char *value, int *flag));
SENNIT_GO(MPI_Info_get_string, (MPI_Info info, const char *key, int *room, char *value, int *flag));
SENNIT_GO(MPI_Info_get_valuelen, (MPI_Info info, const char *key, int *length, int *flag));
SENNIT_GO(MPI_Info_get_nkeys, (MPI_Info info, int *count));
SENNIT_GO(MPI_Info_get_nthkey, (MPI_Info info, int n, char *key));

/* Errors */
SENNIT_GO(MPI_Comm_create_errhandler, (MPI_Comm_errhandler_function *function, MPI_Errhandler *handler));
SENNIT_OWN(int, MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler));
SENNIT_GO(MPI_Comm_get_errhandler, (MPI_Comm comm, MPI_Errhandler *handler));
SENNIT_GO(MPI_Comm_call_errhandler, (MPI_Comm comm, int code));
SENNIT_GO(MPI_Errhandler_free, (MPI_Errhandler *handler));
SENNIT_OWN(int, MPI_Error_class, (int code, int *errorclass));
SENNIT_OWN(int, MPI_Error_string, (int code, char *text, int *length));
SENNIT_GO(MPI_Add_error_class, (int *errorclass));
SENNIT_GO(MPI_Add_error_code, (int errorclass, int *code));
SENNIT_GO(MPI_Add_error_string, (int code, const char *text));

/* Point-to-point */
SENNIT_GO(MPI_Send, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm));
SENNIT_BLOCKING(MPI_Ssend, MPI_Issend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm));
SENNIT_ALIAS(MPI_Rsend, MPI_Send, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm));
SENNIT_BLOCKING(MPI_Bsend, MPI_Ibsend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm));
SENNIT_GO(MPI_Isend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Issend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_ALIAS(MPI_Irsend, MPI_Isend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Ibsend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Send_init, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Ssend_init, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_ALIAS(MPI_Rsend_init, MPI_Send_init, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Bsend_init, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Recv, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status));
SENNIT_GO(MPI_Irecv, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Recv_init, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Sendrecv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, int to, int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Status *status));
SENNIT_GO(MPI_Sendrecv_replace, (void *buf, int count, MPI_Datatype type, int to, int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Status *status));
SENNIT_GO(MPI_Buffer_attach, (void *buffer, int size));
SENNIT_GO(MPI_Buffer_detach, (void *buffer, int *size));
SENNIT_GO(MPI_Probe, (int source, int tag, MPI_Comm comm, MPI_Status *status));
SENNIT_GO(MPI_Iprobe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status));
SENNIT_GO(MPI_Mprobe, (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status));
SENNIT_GO(MPI_Improbe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status));
SENNIT_GO(MPI_Mrecv, (void *buf, int count, MPI_Datatype type, MPI_Message *message, MPI_Status *status));
SENNIT_GO(MPI_Imrecv, (void *buf, int count, MPI_Datatype type, MPI_Message *message, MPI_Request *request));

/* Requests and statuses */
SENNIT_GO(MPI_Start, (MPI_Request *request));
SENNIT_GO(MPI_Startall, (int count, MPI_Request requests[]));
SENNIT_GO(MPI_Wait, (MPI_Request *request, MPI_Status *status));
SENNIT_GO(MPI_Waitall, (int count, MPI_Request requests[], MPI_Status *statuses));
SENNIT_GO(MPI_Waitany, (int count, MPI_Request requests[], int *which, MPI_Status *status));
SENNIT_GO(MPI_Waitsome, (int count, MPI_Request requests[], int *done, int which[], MPI_Status *statuses));
SENNIT_GO(MPI_Test, (MPI_Request *request, int *flag, MPI_Status *status));
SENNIT_GO(MPI_Testall, (int count, MPI_Request requests[], int *flag, MPI_Status *statuses));
SENNIT_GO(MPI_Testany, (int count, MPI_Request requests[], int *which, int *flag, MPI_Status *status));
SENNIT_GO(MPI_Testsome, (int count, MPI_Request requests[], int *done, int which[], MPI_Status *statuses));
SENNIT_GO(MPI_Request_get_status, (MPI_Request request, int *flag, MPI_Status *status));
SENNIT_GO(MPI_Request_free, (MPI_Request *request));
SENNIT_GO(MPI_Cancel, (MPI_Request *request));
SENNIT_GO(MPI_Test_cancelled, (const MPI_Status *status, int *flag));
SENNIT_GO(MPI_Get_count, (const MPI_Status *status, MPI_Datatype type, int *count));
SENNIT_GO(MPI_Get_elements, (const MPI_Status *status, MPI_Datatype type, int *count));
SENNIT_GO(MPI_Get_elements_x, (const MPI_Status *status, MPI_Datatype type, MPI_Count *count));

/* Datatypes */
SENNIT_GO(MPI_Type_contiguous, (int count, MPI_Datatype old, MPI_Datatype *result));
SENNIT_GO(MPI_Type_vector, (int count, int length, int stride, MPI_Datatype old, MPI_Datatype *result));
SENNIT_GO(MPI_Type_create_hvector, (int count, int length, MPI_Aint stride, MPI_Datatype old, MPI_Datatype *result));
SENNIT_GO(MPI_Type_indexed, (int count, const int lengths[], const int offsets[], MPI_Datatype old, MPI_Datatype *result));
SENNIT_GO(MPI_Type_create_hindexed, (int count, const int lengths[], const MPI_Aint offsets[], MPI_Datatype old, MPI_Datatype *result));
SENNIT_GO(MPI_Type_create_indexed_block, (int count, int length, const int offsets[], MPI_Datatype old, MPI_Datatype *result));
SENNIT_GO(MPI_Type_create_hindexed_block, (int count, int length, const MPI_Aint offsets[], MPI_Datatype old, MPI_Datatype *result));
SENNIT_GO(MPI_Type_create_struct, (int count, const int lengths[], const MPI_Aint offsets[], const MPI_Datatype types[], MPI_Datatype *result));
SENNIT_GO(MPI_Type_create_subarray, (int ndims, const int sizes[], const int subsizes[], const int starts[], int order, MPI_Datatype old, MPI_Datatype *result));
SENNIT_GO(MPI_Type_create_resized, (MPI_Datatype old, MPI_Aint lb, MPI_Aint extent, MPI_Datatype *result));
SENNIT_GO(MPI_Type_dup, (MPI_Datatype old, MPI_Datatype *result));
SENNIT_GO(MPI_Type_commit, (MPI_Datatype *type));
SENNIT_GO(MPI_Type_free, (MPI_Datatype *type));
SENNIT_GO(MPI_Type_size, (MPI_Datatype type, int *size));
SENNIT_GO(MPI_Type_size_x, (MPI_Datatype type, MPI_Count *size));
SENNIT_GO(MPI_Type_get_extent, (MPI_Datatype type, MPI_Aint *lb, MPI_Aint *extent));
SENNIT_ALIAS(MPI_Type_get_extent_x, MPI_Type_get_extent, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent));
SENNIT_GO(MPI_Type_get_true_extent, (MPI_Datatype type, MPI_Aint *lb, MPI_Aint *extent));
SENNIT_ALIAS(MPI_Type_get_true_extent_x, MPI_Type_get_true_extent, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent));
SENNIT_GO(MPI_Type_get_envelope, (MPI_Datatype type, int *nints, int *naddresses, int *ntypes, int *combiner));
SENNIT_GO(MPI_Type_get_contents, (MPI_Datatype type, int nints, int naddresses, int ntypes, int ints[], MPI_Aint addresses[], MPI_Datatype types[]));
SENNIT_GO(MPI_Type_match_size, (int typeclass, int size, MPI_Datatype *type));
SENNIT_GO(MPI_Type_set_name, (MPI_Datatype type, const char *name));
SENNIT_GO(MPI_Type_get_name, (MPI_Datatype type, char *name, int *length));
SENNIT_GO(MPI_Get_address, (const void *location, MPI_Aint *address));
SENNIT_OWN(MPI_Aint, MPI_Aint_add, (MPI_Aint base, MPI_Aint offset));
SENNIT_OWN(MPI_Aint, MPI_Aint_diff, (MPI_Aint a, MPI_Aint b));
SENNIT_GO(MPI_Pack, (const void *in, int count, MPI_Datatype type, void *packed, int size, int *position, MPI_Comm comm));
SENNIT_GO(MPI_Unpack, (const void *packed, int size, int *position, void *out, int count, MPI_Datatype type, MPI_Comm comm));
SENNIT_GO(MPI_Pack_size, (int count, MPI_Datatype type, MPI_Comm comm, int *size));

/* Collectives and operations */
SENNIT_BLOCKING(MPI_Barrier, MPI_Ibarrier, (MPI_Comm comm));
SENNIT_GO(MPI_Ibarrier, (MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Bcast, MPI_Ibcast, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm));
SENNIT_GO(MPI_Ibcast, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Gather, MPI_Igather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm));
SENNIT_GO(MPI_Igather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Gatherv, MPI_Igatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, int root, MPI_Comm comm));
SENNIT_GO(MPI_Igatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Scatter, MPI_Iscatter, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm));
SENNIT_GO(MPI_Iscatter, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Scatterv, MPI_Iscatterv, (const void *sendbuf, const int sendcounts[], const int senddispls[], MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm));
SENNIT_GO(MPI_Iscatterv, (const void *sendbuf, const int sendcounts[], const int senddispls[], MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Allgather, MPI_Iallgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm));
SENNIT_GO(MPI_Iallgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Allgatherv, MPI_Iallgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm));
SENNIT_GO(MPI_Iallgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Alltoall, MPI_Ialltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm));
SENNIT_GO(MPI_Ialltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Alltoallv, MPI_Ialltoallv, (const void *sendbuf, const int sendcounts[], const int senddispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm));
SENNIT_GO(MPI_Ialltoallv, (const void *sendbuf, const int sendcounts[], const int senddispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Alltoallw, MPI_Ialltoallw, (const void *sendbuf, const int sendcounts[], const int senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const int recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm));
SENNIT_GO(MPI_Ialltoallw, (const void *sendbuf, const int sendcounts[], const int senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const int recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Reduce, MPI_Ireduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm));
SENNIT_GO(MPI_Ireduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Allreduce, MPI_Iallreduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Iallreduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Reduce_scatter, MPI_Ireduce_scatter, (const void *sendbuf, void *recvbuf, const int counts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Ireduce_scatter, (const void *sendbuf, void *recvbuf, const int counts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Ireduce_scatter_block, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Scan, MPI_Iscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Iscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Exscan, MPI_Iexscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Iexscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Reduce_local, (const void *in, void *inout, int count, MPI_Datatype type, MPI_Op op));
SENNIT_GO(MPI_Op_create, (MPI_User_function *function, int commutes, MPI_Op *op));
SENNIT_GO(MPI_Op_commutative, (MPI_Op op, int *commutes));
SENNIT_GO(MPI_Op_free, (MPI_Op *op));

/* Communicators */
SENNIT_OWN(int, MPI_Comm_rank, (MPI_Comm comm, int *rank));
SENNIT_OWN(int, MPI_Comm_size, (MPI_Comm comm, int *size));
SENNIT_GO(MPI_Comm_dup, (MPI_Comm comm, MPI_Comm *result));
SENNIT_GO(MPI_Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *result));
SENNIT_GO(MPI_Comm_idup, (MPI_Comm comm, MPI_Comm *result, MPI_Request *request));
SENNIT_GO(MPI_Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *result));
SENNIT_GO(MPI_Comm_split_type, (MPI_Comm comm, int kind, int key, MPI_Info info, MPI_Comm *result));
SENNIT_GO(MPI_Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *result));
SENNIT_GO(MPI_Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *result));
SENNIT_GO(MPI_Comm_free, (MPI_Comm *comm));
SENNIT_GO(MPI_Comm_compare, (MPI_Comm a, MPI_Comm b, int *result));
SENNIT_GO(MPI_Comm_test_inter, (MPI_Comm comm, int *flag));
SENNIT_GO(MPI_Comm_get_parent, (MPI_Comm *parent));
SENNIT_GO(MPI_Comm_set_info, (MPI_Comm comm, MPI_Info info));
SENNIT_GO(MPI_Comm_get_info, (MPI_Comm comm, MPI_Info *used));
SENNIT_GO(MPI_Comm_group, (MPI_Comm comm, MPI_Group *group));
SENNIT_GO(MPI_Comm_set_name, (MPI_Comm comm, const char *name));
SENNIT_GO(MPI_Comm_get_name, (MPI_Comm comm, char *name, int *length));
SENNIT_GO(MPI_Comm_create_keyval, (MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *drop, int *key, void *state));
SENNIT_GO(MPI_Comm_free_keyval, (int *key));
SENNIT_GO(MPI_Comm_set_attr, (MPI_Comm comm, int key, void *value));
SENNIT_GO(MPI_Comm_get_attr, (MPI_Comm comm, int key, void *value, int *flag));
SENNIT_ALIAS(MPI_Attr_get, MPI_Comm_get_attr, (MPI_Comm comm, int key, void *value, int *flag));
SENNIT_GO(MPI_Comm_delete_attr, (MPI_Comm comm, int key));

/* Groups */
SENNIT_GO(MPI_Group_size, (MPI_Group group, int *size));
SENNIT_GO(MPI_Group_rank, (MPI_Group group, int *rank));
SENNIT_GO(MPI_Group_translate_ranks, (MPI_Group a, int n, const int ranks[], MPI_Group b, int result[]));
SENNIT_GO(MPI_Group_compare, (MPI_Group a, MPI_Group b, int *result));
SENNIT_GO(MPI_Group_union, (MPI_Group a, MPI_Group b, MPI_Group *result));
SENNIT_GO(MPI_Group_intersection, (MPI_Group a, MPI_Group b, MPI_Group *result));
SENNIT_GO(MPI_Group_difference, (MPI_Group a, MPI_Group b, MPI_Group *result));
SENNIT_GO(MPI_Group_incl, (MPI_Group group, int n, const int ranks[], MPI_Group *result));
SENNIT_GO(MPI_Group_range_incl, (MPI_Group group, int n, int ranges[][3], MPI_Group *result));
SENNIT_GO(MPI_Group_excl, (MPI_Group group, int n, const int ranks[], MPI_Group *result));
SENNIT_GO(MPI_Group_range_excl, (MPI_Group group, int n, int ranges[][3], MPI_Group *result));
SENNIT_GO(MPI_Group_free, (MPI_Group *group));

/* Cartesian topologies */
SENNIT_GO(MPI_Dims_create, (int ranks, int ndims, int dims[]));
SENNIT_GO(MPI_Cart_create, (MPI_Comm comm, int ndims, const int dims[], const int periods[], int reorder, MPI_Comm *result));
SENNIT_GO(MPI_Cart_map, (MPI_Comm comm, int ndims, const int dims[], const int periods[], int *rank));
SENNIT_GO(MPI_Cart_sub, (MPI_Comm comm, const int keep[], MPI_Comm *result));
SENNIT_GO(MPI_Topo_test, (MPI_Comm comm, int *kind));
SENNIT_GO(MPI_Cartdim_get, (MPI_Comm comm, int *ndims));
SENNIT_GO(MPI_Cart_get, (MPI_Comm comm, int room, int dims[], int periods[], int coords[]));
SENNIT_GO(MPI_Cart_rank, (MPI_Comm comm, const int coords[], int *rank));
SENNIT_GO(MPI_Cart_coords, (MPI_Comm comm, int rank, int room, int coords[]));
SENNIT_GO(MPI_Cart_shift, (MPI_Comm comm, int direction, int distance, int *source, int *to));

/* Graphs and neighbours */
SENNIT_GO(MPI_Dist_graph_create_adjacent, (MPI_Comm comm, int nsources, const int sources[], const int *inweights, int ntargets, const int targets[], const int *outweights, MPI_Info info, int reorder, MPI_Comm *result));
SENNIT_GO(MPI_Dist_graph_neighbors_count, (MPI_Comm comm, int *nsources, int *ntargets, int *weighted));
SENNIT_GO(MPI_Dist_graph_neighbors, (MPI_Comm comm, int nsources, int sources[], int *inweights, int ntargets, int targets[], int *outweights));
SENNIT_BLOCKING(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm));
SENNIT_GO(MPI_Ineighbor_allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm));
SENNIT_GO(MPI_Ineighbor_allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm));
SENNIT_GO(MPI_Ineighbor_alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, (const void *sendbuf, const int sendcounts[], const int senddispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm));
SENNIT_GO(MPI_Ineighbor_alltoallv, (const void *sendbuf, const int sendcounts[], const int senddispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int recvdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request));
SENNIT_BLOCKING(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, (const void *sendbuf, const int sendcounts[], const MPI_Aint senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const MPI_Aint recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm));
SENNIT_GO(MPI_Ineighbor_alltoallw, (const void *sendbuf, const int sendcounts[], const MPI_Aint senddispls[], const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const MPI_Aint recvdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request));

/* The tool interface */
SENNIT_OWN(int, MPI_T_init_thread, (int required, int *provided));
SENNIT_OWN(int, MPI_T_finalize, (void));
SENNIT_OWN(int, MPI_T_cvar_get_num, (int *count));
SENNIT_OWN(int, MPI_T_cvar_get_index, (const char *name, int *index));
SENNIT_OWN(int, MPI_T_cvar_handle_alloc, (int index, void *object, MPI_T_cvar_handle *handle, int *count));
SENNIT_OWN(int, MPI_T_cvar_handle_free, (MPI_T_cvar_handle *handle));
SENNIT_OWN(int, MPI_T_cvar_read, (MPI_T_cvar_handle handle, void *value));
SENNIT_OWN(int, MPI_T_cvar_write, (MPI_T_cvar_handle handle, const void *value));

#undef SENNIT_BLOCKING
#undef SENNIT_ALIAS
#undef SENNIT_GO
#undef SENNIT_OWN

/* The library lacks these. Benchmark suites name them in source files that all their programs share,
 * so they are declared: a program that can reach one fails to link, by that function's name. */
int MPI_Win_create(void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *win);
int MPI_Win_allocate(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win);
int MPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win *win);
int MPI_Win_attach(MPI_Win win, void *base, MPI_Aint size);
int MPI_Win_detach(MPI_Win win, const void *base);
int MPI_Win_free(MPI_Win *win);

#ifdef __cplusplus
}
#endif

#endif
