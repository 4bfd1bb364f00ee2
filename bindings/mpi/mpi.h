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

#define MPI_COMM_NULL ((MPI_Comm)0x100)
#define MPI_COMM_WORLD ((MPI_Comm)0x101)
#define MPI_COMM_SELF ((MPI_Comm)0x102)
#define MPI_GROUP_NULL ((MPI_Group)0x108)
#define MPI_GROUP_EMPTY ((MPI_Group)0x109)
#define MPI_REQUEST_NULL ((MPI_Request)0x180)
#define MPI_MESSAGE_NULL ((MPI_Message)0x128)
#define MPI_MESSAGE_NO_PROC ((MPI_Message)0x129)
#define MPI_INFO_NULL ((MPI_Info)0x130)
#define MPI_INFO_ENV ((MPI_Info)0x131)
#define MPI_ERRHANDLER_NULL ((MPI_Errhandler)0x140)
#define MPI_ERRORS_ARE_FATAL ((MPI_Errhandler)0x141)
#define MPI_ERRORS_ABORT ((MPI_Errhandler)0x142)
#define MPI_ERRORS_RETURN ((MPI_Errhandler)0x143)
#define MPI_FILE_NULL ((MPI_File)0x118)
#define MPI_SESSION_NULL ((MPI_Session)0x120)
#define MPI_WIN_NULL ((MPI_Win)0x110)

/* Operations */
#define MPI_OP_NULL ((MPI_Op)0x20)
#define MPI_SUM ((MPI_Op)0x21)
#define MPI_PROD ((MPI_Op)0x24)
#define MPI_MIN ((MPI_Op)0x22)
#define MPI_MAX ((MPI_Op)0x23)
#define MPI_LAND ((MPI_Op)0x30)
#define MPI_LOR ((MPI_Op)0x31)
#define MPI_LXOR ((MPI_Op)0x32)
#define MPI_BAND ((MPI_Op)0x28)
#define MPI_BOR ((MPI_Op)0x29)
#define MPI_BXOR ((MPI_Op)0x2a)
#define MPI_MINLOC ((MPI_Op)0x38)
#define MPI_MAXLOC ((MPI_Op)0x39)
#define MPI_REPLACE ((MPI_Op)0x3c)
#define MPI_NO_OP ((MPI_Op)0x3d)

/* Datatypes */
#define MPI_DATATYPE_NULL ((MPI_Datatype)0x200)
#define MPI_BYTE ((MPI_Datatype)0x247)
#define MPI_PACKED ((MPI_Datatype)0x207)
#define MPI_CHAR ((MPI_Datatype)0x243)
#define MPI_WCHAR ((MPI_Datatype)0x23c)
#define MPI_SIGNED_CHAR ((MPI_Datatype)0x244)
#define MPI_SHORT ((MPI_Datatype)0x208)
#define MPI_INT ((MPI_Datatype)0x209)
#define MPI_LONG ((MPI_Datatype)0x20a)
#define MPI_LONG_LONG ((MPI_Datatype)0x20b)
#define MPI_UNSIGNED_CHAR ((MPI_Datatype)0x245)
#define MPI_UNSIGNED_SHORT ((MPI_Datatype)0x20c)
#define MPI_UNSIGNED ((MPI_Datatype)0x20d)
#define MPI_UNSIGNED_LONG ((MPI_Datatype)0x20e)
#define MPI_UNSIGNED_LONG_LONG ((MPI_Datatype)0x20f)
#define MPI_INT8_T ((MPI_Datatype)0x240)
#define MPI_INT16_T ((MPI_Datatype)0x248)
#define MPI_INT32_T ((MPI_Datatype)0x250)
#define MPI_INT64_T ((MPI_Datatype)0x258)
#define MPI_UINT8_T ((MPI_Datatype)0x241)
#define MPI_UINT16_T ((MPI_Datatype)0x249)
#define MPI_UINT32_T ((MPI_Datatype)0x251)
#define MPI_UINT64_T ((MPI_Datatype)0x259)
#define MPI_AINT ((MPI_Datatype)0x201)
#define MPI_COUNT ((MPI_Datatype)0x202)
#define MPI_OFFSET ((MPI_Datatype)0x203)
#define MPI_FLOAT ((MPI_Datatype)0x210)
#define MPI_DOUBLE ((MPI_Datatype)0x214)
#define MPI_LONG_DOUBLE ((MPI_Datatype)0x220)
#define MPI_C_BOOL ((MPI_Datatype)0x238)
#define MPI_C_FLOAT_COMPLEX ((MPI_Datatype)0x212)
#define MPI_C_DOUBLE_COMPLEX ((MPI_Datatype)0x216)
#define MPI_C_LONG_DOUBLE_COMPLEX ((MPI_Datatype)0x224)
#define MPI_CXX_BOOL ((MPI_Datatype)0x239)
#define MPI_CXX_FLOAT_COMPLEX ((MPI_Datatype)0x213)
#define MPI_CXX_DOUBLE_COMPLEX ((MPI_Datatype)0x217)
#define MPI_CXX_LONG_DOUBLE_COMPLEX ((MPI_Datatype)0x225)
#define MPI_SHORT_INT ((MPI_Datatype)0x22c)
#define MPI_2INT ((MPI_Datatype)0x22b)
#define MPI_LONG_INT ((MPI_Datatype)0x22a)
#define MPI_FLOAT_INT ((MPI_Datatype)0x228)
#define MPI_DOUBLE_INT ((MPI_Datatype)0x229)
#define MPI_LONG_DOUBLE_INT ((MPI_Datatype)0x22d)
#define MPI_LONG_LONG_INT MPI_LONG_LONG
#define MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX

/* Fortran's default kinds, which C libraries such as the BLACS use */
#define MPI_CHARACTER ((MPI_Datatype)0x21e)
#define MPI_LOGICAL ((MPI_Datatype)0x218)
#define MPI_INTEGER ((MPI_Datatype)0x219)
#define MPI_REAL ((MPI_Datatype)0x21a)
#define MPI_DOUBLE_PRECISION ((MPI_Datatype)0x21c)
#define MPI_COMPLEX ((MPI_Datatype)0x21b)
#define MPI_DOUBLE_COMPLEX ((MPI_Datatype)0x21d)

#define MPI_BOTTOM ((void *)0)
#define MPI_IN_PLACE ((void *)1)
#define MPI_BUFFER_AUTOMATIC ((void *)2)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)
#define MPI_STATUSES_IGNORE ((MPI_Status *)0)
#define MPI_UNWEIGHTED ((int *)10)

#define MPI_BSEND_OVERHEAD 512
#define MPI_MAX_ERROR_STRING 512
#define MPI_MAX_INFO_KEY 256
#define MPI_MAX_INFO_VAL 1024
#define MPI_MAX_LIBRARY_VERSION_STRING 8192
#define MPI_MAX_OBJECT_NAME 128
#define MPI_MAX_PROCESSOR_NAME 256

/* In place of a rank, a tag or a number */
enum {
    MPI_ANY_SOURCE = -1, MPI_ANY_TAG = -2, MPI_PROC_NULL = -3, MPI_ROOT = -4, MPI_UNDEFINED = -32766
};

/* Thread levels */
enum {
    MPI_THREAD_SINGLE = 0, MPI_THREAD_FUNNELED = 1024, MPI_THREAD_SERIALIZED = 2048,
    MPI_THREAD_MULTIPLE = 4096
};

/* Comparisons, topologies and kinds of split */
enum {
    MPI_IDENT = 201, MPI_CONGRUENT = 202, MPI_SIMILAR = 203, MPI_UNEQUAL = 204, MPI_CART = 211,
    MPI_GRAPH = 212, MPI_DIST_GRAPH = 213, MPI_COMM_TYPE_SHARED = 221
};

/* How a datatype was made */
enum {
    MPI_ORDER_C = 12, MPI_ORDER_FORTRAN = 15, MPI_COMBINER_NAMED = 101, MPI_COMBINER_DUP = 102,
    MPI_COMBINER_CONTIGUOUS = 103, MPI_COMBINER_VECTOR = 104, MPI_COMBINER_HVECTOR = 105,
    MPI_COMBINER_INDEXED = 106, MPI_COMBINER_HINDEXED = 107, MPI_COMBINER_INDEXED_BLOCK = 108,
    MPI_COMBINER_HINDEXED_BLOCK = 109, MPI_COMBINER_STRUCT = 110, MPI_COMBINER_SUBARRAY = 111,
    MPI_COMBINER_DARRAY = 112, MPI_COMBINER_RESIZED = 116, MPI_TYPECLASS_INTEGER = 192,
    MPI_TYPECLASS_REAL = 193, MPI_TYPECLASS_COMPLEX = 194
};

/* Attribute keys */
enum {
    MPI_KEYVAL_INVALID = 0, MPI_TAG_UB = 501, MPI_IO = 502, MPI_HOST = 503,
    MPI_WTIME_IS_GLOBAL = 504, MPI_APPNUM = 505, MPI_LASTUSEDCODE = 506, MPI_UNIVERSE_SIZE = 507
};

/* Error classes */
enum {
    MPI_SUCCESS = 0, MPI_ERR_BUFFER = 1, MPI_ERR_COUNT = 2, MPI_ERR_TYPE = 3, MPI_ERR_TAG = 4,
    MPI_ERR_COMM = 5, MPI_ERR_RANK = 6, MPI_ERR_REQUEST = 7, MPI_ERR_ROOT = 8, MPI_ERR_GROUP = 9,
    MPI_ERR_OP = 10, MPI_ERR_TOPOLOGY = 11, MPI_ERR_DIMS = 12, MPI_ERR_ARG = 13,
    MPI_ERR_UNKNOWN = 14, MPI_ERR_TRUNCATE = 15, MPI_ERR_OTHER = 16, MPI_ERR_INTERN = 17,
    MPI_ERR_PENDING = 18, MPI_ERR_IN_STATUS = 19, MPI_ERR_ACCESS = 20, MPI_ERR_AMODE = 21,
    MPI_ERR_ASSERT = 22, MPI_ERR_BAD_FILE = 23, MPI_ERR_BASE = 24, MPI_ERR_CONVERSION = 25,
    MPI_ERR_DISP = 26, MPI_ERR_DUP_DATAREP = 27, MPI_ERR_FILE_EXISTS = 28, MPI_ERR_FILE_IN_USE = 29,
    MPI_ERR_FILE = 30, MPI_ERR_INFO_KEY = 31, MPI_ERR_INFO_NOKEY = 32, MPI_ERR_INFO_VALUE = 33,
    MPI_ERR_INFO = 34, MPI_ERR_IO = 35, MPI_ERR_KEYVAL = 36, MPI_ERR_LOCKTYPE = 37,
    MPI_ERR_NAME = 38, MPI_ERR_NO_MEM = 39, MPI_ERR_NOT_SAME = 40, MPI_ERR_NO_SPACE = 41,
    MPI_ERR_NO_SUCH_FILE = 42, MPI_ERR_PORT = 43, MPI_ERR_QUOTA = 44, MPI_ERR_READ_ONLY = 45,
    MPI_ERR_RMA_ATTACH = 46, MPI_ERR_RMA_CONFLICT = 47, MPI_ERR_RMA_RANGE = 48,
    MPI_ERR_RMA_SHARED = 49, MPI_ERR_RMA_SYNC = 50, MPI_ERR_SERVICE = 51, MPI_ERR_SIZE = 52,
    MPI_ERR_SPAWN = 53, MPI_ERR_UNSUPPORTED_DATAREP = 54, MPI_ERR_UNSUPPORTED_OPERATION = 55,
    MPI_ERR_WIN = 56, MPI_ERR_RMA_FLAVOR = 57, MPI_ERR_PROC_ABORTED = 58,
    MPI_ERR_VALUE_TOO_LARGE = 59, MPI_ERR_SESSION = 60, MPI_ERR_ERRHANDLER = 61, MPI_ERR_ABI = 62,
    MPI_ERR_LASTCODE = 16383
};

typedef void MPI_User_function(void *in, void *inout, int *count, MPI_Datatype *type);
typedef void MPI_Comm_errhandler_function(MPI_Comm *comm, int *code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int key, void *value, void *state);

#define MPI_COMM_NULL_COPY_FN ((MPI_Comm_copy_attr_function *)0)
#define MPI_COMM_DUP_FN ((MPI_Comm_copy_attr_function *)1)
#define MPI_COMM_NULL_DELETE_FN ((MPI_Comm_delete_attr_function *)0)

/* Each function has a PMPI_ twin. The build reads the lines below, so keep each on one line. */
#define SENNIT_OWN(result, name, parameters) result name parameters; result P##name parameters
#define SENNIT_GO(name, parameters) SENNIT_OWN(int, name, parameters)

/* Start, end and the environment */
SENNIT_OWN(int, MPI_Init, (int *argc, char ***argv));
SENNIT_OWN(int, MPI_Init_thread, (int *argc, char ***argv, int required, int *provided));
SENNIT_GO(MPI_Finalize, (void));
SENNIT_OWN(int, MPI_Abort, (MPI_Comm comm, int code));
SENNIT_GO(MPI_Initialized, (int *flag));
SENNIT_GO(MPI_Finalized, (int *flag));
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
SENNIT_GO(MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler));
SENNIT_GO(MPI_Comm_get_errhandler, (MPI_Comm comm, MPI_Errhandler *handler));
SENNIT_GO(MPI_Comm_call_errhandler, (MPI_Comm comm, int code));
SENNIT_GO(MPI_Errhandler_free, (MPI_Errhandler *handler));
SENNIT_GO(MPI_Error_class, (int code, int *errorclass));
SENNIT_OWN(int, MPI_Error_string, (int code, char *text, int *length));
SENNIT_GO(MPI_Add_error_class, (int *errorclass));
SENNIT_GO(MPI_Add_error_code, (int errorclass, int *code));
SENNIT_GO(MPI_Add_error_string, (int code, const char *text));

/* Point-to-point */
SENNIT_GO(MPI_Send, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm));
SENNIT_GO(MPI_Ssend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm));
SENNIT_GO(MPI_Rsend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm));
SENNIT_GO(MPI_Bsend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm));
SENNIT_GO(MPI_Isend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Issend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Irsend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Ibsend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Send_init, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Ssend_init, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Rsend_init, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Bsend_init, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Recv, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status));
SENNIT_GO(MPI_Irecv, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Recv_init, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Sendrecv, (const void *out, int outcount, MPI_Datatype outtype, int to, int outtag, void *in, int incount, MPI_Datatype intype, int source, int intag, MPI_Comm comm, MPI_Status *status));
SENNIT_GO(MPI_Sendrecv_replace, (void *buf, int count, MPI_Datatype type, int to, int outtag, int source, int intag, MPI_Comm comm, MPI_Status *status));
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
SENNIT_GO(MPI_Type_get_extent_x, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent));
SENNIT_GO(MPI_Type_get_true_extent, (MPI_Datatype type, MPI_Aint *lb, MPI_Aint *extent));
SENNIT_GO(MPI_Type_get_true_extent_x, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent));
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
SENNIT_GO(MPI_Barrier, (MPI_Comm comm));
SENNIT_GO(MPI_Ibarrier, (MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Bcast, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm));
SENNIT_GO(MPI_Ibcast, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Gather, (const void *out, int outcount, MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, int root, MPI_Comm comm));
SENNIT_GO(MPI_Igather, (const void *out, int outcount, MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Gatherv, (const void *out, int outcount, MPI_Datatype outtype, void *in, const int incounts[], const int inoffsets[], MPI_Datatype intype, int root, MPI_Comm comm));
SENNIT_GO(MPI_Igatherv, (const void *out, int outcount, MPI_Datatype outtype, void *in, const int incounts[], const int inoffsets[], MPI_Datatype intype, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Scatter, (const void *out, int outcount, MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, int root, MPI_Comm comm));
SENNIT_GO(MPI_Iscatter, (const void *out, int outcount, MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Scatterv, (const void *out, const int outcounts[], const int outoffsets[], MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, int root, MPI_Comm comm));
SENNIT_GO(MPI_Iscatterv, (const void *out, const int outcounts[], const int outoffsets[], MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Allgather, (const void *out, int outcount, MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, MPI_Comm comm));
SENNIT_GO(MPI_Iallgather, (const void *out, int outcount, MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Allgatherv, (const void *out, int outcount, MPI_Datatype outtype, void *in, const int incounts[], const int inoffsets[], MPI_Datatype intype, MPI_Comm comm));
SENNIT_GO(MPI_Iallgatherv, (const void *out, int outcount, MPI_Datatype outtype, void *in, const int incounts[], const int inoffsets[], MPI_Datatype intype, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Alltoall, (const void *out, int outcount, MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, MPI_Comm comm));
SENNIT_GO(MPI_Ialltoall, (const void *out, int outcount, MPI_Datatype outtype, void *in, int incount, MPI_Datatype intype, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Alltoallv, (const void *out, const int outcounts[], const int outoffsets[], MPI_Datatype outtype, void *in, const int incounts[], const int inoffsets[], MPI_Datatype intype, MPI_Comm comm));
SENNIT_GO(MPI_Ialltoallv, (const void *out, const int outcounts[], const int outoffsets[], MPI_Datatype outtype, void *in, const int incounts[], const int inoffsets[], MPI_Datatype intype, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Alltoallw, (const void *out, const int outcounts[], const int outoffsets[], const MPI_Datatype outtypes[], void *in, const int incounts[], const int inoffsets[], const MPI_Datatype intypes[], MPI_Comm comm));
SENNIT_GO(MPI_Ialltoallw, (const void *out, const int outcounts[], const int outoffsets[], const MPI_Datatype outtypes[], void *in, const int incounts[], const int inoffsets[], const MPI_Datatype intypes[], MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Reduce, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm));
SENNIT_GO(MPI_Ireduce, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Allreduce, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Iallreduce, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Reduce_scatter, (const void *out, void *in, const int counts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Ireduce_scatter, (const void *out, void *in, const int counts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Reduce_scatter_block, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Ireduce_scatter_block, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Scan, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Iscan, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
SENNIT_GO(MPI_Exscan, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm));
SENNIT_GO(MPI_Iexscan, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request));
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
SENNIT_GO(MPI_Attr_get, (MPI_Comm comm, int key, void *value, int *flag));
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
int MPI_Dist_graph_create_adjacent(MPI_Comm comm, int nsources, const int sources[], const int *inweights, int ntargets, const int targets[], const int *outweights, MPI_Info info, int reorder, MPI_Comm *result);
int MPI_Dist_graph_neighbors_count(MPI_Comm comm, int *nsources, int *ntargets, int *weighted);
int MPI_Dist_graph_neighbors(MPI_Comm comm, int nsources, int sources[], int *inweights, int ntargets, int targets[], int *outweights);

#ifdef __cplusplus
}
#endif

#endif
