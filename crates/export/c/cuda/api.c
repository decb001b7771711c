// The part of the CUDA driver and of NVRTC that the library calls. Both are loaded when a context starts, so building
// needs neither them nor their headers.

#include <dlfcn.h>

typedef void *wf_handle;

enum { WF_CUDA_OUT_OF_MEMORY = 2, WF_CUDA_NOT_READY = 600 };
enum { WF_NON_BLOCKING = 1, WF_WITHOUT_TIMING = 2, WF_DEVICE_MAP = 2, WF_ATTACH_GLOBAL = 1, WF_UNIFIED_ADDRESS = 4 };

enum {
  WF_DEVICE_MULTIPROCESSORS = 16,
  WF_DEVICE_THREADS = 39,
  WF_DEVICE_MAJOR = 75,
  WF_DEVICE_MINOR = 76,
  WF_DEVICE_SHARED_BYTES = 81,
  WF_DEVICE_REGISTERS = 82,
  WF_DEVICE_HAS_MANAGED_MEMORY = 83,
  WF_DEVICE_SHARED_BYTES_PER_BLOCK = 97,
  WF_DEVICE_BLOCKS = 106,
  WF_DEVICE_RESERVED_SHARED_BYTES = 111,
};

enum { WF_FUNCTION_STATIC_SHARED_BYTES = 1, WF_FUNCTION_REGISTERS = 4, WF_FUNCTION_DYNAMIC_SHARED_BYTES = 8 };

// CUDA_KERNEL_NODE_PARAMS_v2, CUDA_MEMSET_NODE_PARAMS and CUDA_MEMCPY3D.
typedef struct {
  wf_handle function;
  unsigned grid[3], block[3], shared_bytes;
  void **parameters, **extra;
  wf_handle kernel, context;
} wf_launch_node;

typedef struct {
  uint64_t to;
  size_t pitch;
  unsigned value, element_bytes;
  size_t width, height;
} wf_zero_node;

typedef struct {
  struct {
    size_t x, y, z, level;
    int memory_type;
    void *host;
    uint64_t device;
    void *array, *reserved;
    size_t pitch, height;
  } from, to;
  size_t width, height, depth;
} wf_copy_node;

// Each call's name without its prefix, the suffix of its version, and its parameters.
#define WF_DRIVER_CALLS(CALL)                                                                                          \
  CALL(Init, "", unsigned)                                                                                             \
  CALL(GetErrorString, "", int, const char **)                                                                         \
  CALL(DeviceGetCount, "", int *)                                                                                      \
  CALL(DeviceGet, "", int *, int)                                                                                      \
  CALL(DeviceGetName, "", char *, int, int)                                                                            \
  CALL(DeviceGetAttribute, "", int *, int, int)                                                                        \
  CALL(DeviceTotalMem, "_v2", size_t *, int)                                                                           \
  CALL(DevicePrimaryCtxRetain, "", wf_handle *, int)                                                                   \
  CALL(DevicePrimaryCtxRelease, "_v2", int)                                                                            \
  CALL(CtxPushCurrent, "_v2", wf_handle)                                                                               \
  CALL(CtxPopCurrent, "_v2", wf_handle *)                                                                              \
  CALL(MemAlloc, "_v2", uint64_t *, size_t)                                                                            \
  CALL(MemAllocManaged, "", uint64_t *, size_t, unsigned)                                                              \
  CALL(MemFree, "_v2", uint64_t)                                                                                       \
  CALL(MemHostAlloc, "", void **, size_t, unsigned)                                                                    \
  CALL(MemFreeHost, "", void *)                                                                                        \
  CALL(MemsetD8Async, "", uint64_t, unsigned char, size_t, wf_handle)                                                  \
  CALL(MemcpyAsync, "", uint64_t, uint64_t, size_t, wf_handle)                                                         \
  CALL(StreamCreate, "", wf_handle *, unsigned)                                                                        \
  CALL(StreamDestroy, "_v2", wf_handle)                                                                                \
  CALL(StreamQuery, "", wf_handle)                                                                                     \
  CALL(StreamSynchronize, "", wf_handle)                                                                               \
  CALL(StreamWaitEvent, "", wf_handle, wf_handle, unsigned)                                                            \
  CALL(EventCreate, "", wf_handle *, unsigned)                                                                         \
  CALL(EventDestroy, "_v2", wf_handle)                                                                                 \
  CALL(EventRecord, "", wf_handle, wf_handle)                                                                          \
  CALL(EventQuery, "", wf_handle)                                                                                      \
  CALL(EventSynchronize, "", wf_handle)                                                                                \
  CALL(EventElapsedTime, "", float *, wf_handle, wf_handle)                                                            \
  CALL(ModuleLoadData, "", wf_handle *, const void *)                                                                  \
  CALL(ModuleUnload, "", wf_handle)                                                                                    \
  CALL(ModuleGetFunction, "", wf_handle *, wf_handle, const char *)                                                    \
  CALL(FuncGetAttribute, "", int *, int, wf_handle)                                                                    \
  CALL(FuncSetAttribute, "", wf_handle, int, int)                                                                      \
  CALL(LaunchKernel, "", wf_handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, wf_handle,   \
       void **, void **)

// A driver before 12.0 lacks some of these, and then gets its commands one by one.
#define WF_GRAPH_CALLS(CALL)                                                                                           \
  CALL(GraphCreate, "", wf_handle *, unsigned)                                                                         \
  CALL(GraphDestroy, "", wf_handle)                                                                                    \
  CALL(GraphAddKernelNode, "_v2", wf_handle *, wf_handle, const wf_handle *, size_t, const wf_launch_node *)           \
  CALL(GraphAddMemsetNode, "", wf_handle *, wf_handle, const wf_handle *, size_t, const wf_zero_node *, wf_handle)     \
  CALL(GraphAddMemcpyNode, "", wf_handle *, wf_handle, const wf_handle *, size_t, const wf_copy_node *, wf_handle)     \
  CALL(GraphInstantiateWithFlags, "", wf_handle *, wf_handle, unsigned long long)                                      \
  CALL(GraphExecKernelNodeSetParams, "_v2", wf_handle, wf_handle, const wf_launch_node *)                              \
  CALL(GraphExecMemsetNodeSetParams, "", wf_handle, wf_handle, const wf_zero_node *, wf_handle)                        \
  CALL(GraphExecMemcpyNodeSetParams, "", wf_handle, wf_handle, const wf_copy_node *, wf_handle)                        \
  CALL(GraphExecDestroy, "", wf_handle)                                                                                \
  CALL(GraphLaunch, "", wf_handle, wf_handle)

#define WF_NVRTC_CALLS(CALL)                                                                                           \
  CALL(Version, "", int *, int *)                                                                                      \
  CALL(CreateProgram, "", wf_handle *, const char *, const char *, int, const char *const *, const char *const *)      \
  CALL(DestroyProgram, "", wf_handle *)                                                                                \
  CALL(CompileProgram, "", wf_handle, int, const char *const *)                                                        \
  CALL(GetProgramLogSize, "", wf_handle, size_t *)                                                                     \
  CALL(GetProgramLog, "", wf_handle, char *)                                                                           \
  CALL(GetCUBINSize, "", wf_handle, size_t *)                                                                          \
  CALL(GetCUBIN, "", wf_handle, char *)                                                                                \
  CALL(GetPTXSize, "", wf_handle, size_t *)                                                                            \
  CALL(GetPTX, "", wf_handle, char *)

#define WF_FIELD(name, version, ...) int (*name)(__VA_ARGS__);

typedef struct {
  WF_DRIVER_CALLS(WF_FIELD)
  WF_GRAPH_CALLS(WF_FIELD)
  bool has_graphs;
} wf_driver;

typedef struct {
  WF_NVRTC_CALLS(WF_FIELD)
} wf_nvrtc;

// Sets the function pointer at `field`, or `*missing`.
static void wf_find_call(void *library, const char *symbol, void *field, const char **missing) {
  void *address = dlsym(library, symbol);
  memcpy(field, &address, sizeof address);
  if (!address) *missing = symbol;
}

// These give the name of what is missing, or NULL. NVIDIA's libraries are not made to be unloaded, so they stay.
static const char *wf_load_driver(wf_driver *driver) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  const char *missing = NULL;
  if (!library) return "libcuda.so.1";
#define WF_FIND_DRIVER_CALL(name, version, ...) wf_find_call(library, "cu" #name version, &driver->name, &missing);
  WF_GRAPH_CALLS(WF_FIND_DRIVER_CALL)
  driver->has_graphs = !missing;
  missing = NULL;
  WF_DRIVER_CALLS(WF_FIND_DRIVER_CALL)
  return missing;
}

static const char *wf_load_nvrtc(wf_nvrtc *nvrtc) {
  static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
  void *library = NULL;
  const char *missing = NULL;
  for (size_t at = 0; !library && at < sizeof names / sizeof *names; at++) library = dlopen(names[at], RTLD_NOW);
  if (!library) return "libnvrtc";
#define WF_FIND_NVRTC_CALL(name, version, ...) wf_find_call(library, "nvrtc" #name version, &nvrtc->name, &missing);
  WF_NVRTC_CALLS(WF_FIND_NVRTC_CALL)
  return missing;
}

// The driver's outcome as one of the library's, in a function that has a `ctx`.
#define WF_CUDA(name, ...) wf_check_driver(ctx, "cu" #name, ctx->device.driver.name(__VA_ARGS__))
