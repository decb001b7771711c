// Opens and closes a GPU, in its primary context, and gets memory from its driver.

// Kernels need the memory model that came with Volta, and an NVRTC that gives machine code.
enum { WF_OLDEST_ARCHITECTURE = 70, WF_OLDEST_NVRTC = 1200 };

static void wf_enter_device(struct futhark_context *ctx) {
  if (ctx->device.context) ctx->device.driver.CtxPushCurrent(ctx->device.context);
}

static void wf_leave_device(struct futhark_context *ctx) {
  wf_handle popped;
  if (ctx->device.context) ctx->device.driver.CtxPopCurrent(&popped);
}

static int wf_load_libraries(struct futhark_context *ctx) {
  wf_device *device = &ctx->device;
  const char *missing = wf_load_driver(&device->driver);
  if (missing) {
    return wf_fail(ctx, WF_SYSTEM_ERROR, "no usable NVIDIA GPU: %s was not found; install NVIDIA's driver", missing);
  }
  int status = device->driver.Init(0);
  if (status) {
    return wf_fail(ctx, WF_SYSTEM_ERROR, "no usable NVIDIA GPU: %s; see what `nvidia-smi` says",
                   wf_reason(ctx, status));
  }
  int major = 0, minor = 0;
  if (!(missing = wf_load_nvrtc(&device->nvrtc))) device->nvrtc.Version(&major, &minor);
  device->nvrtc_version = 100 * major + minor;
  if (device->nvrtc_version >= WF_OLDEST_NVRTC) return 0;
  return wf_fail(ctx, WF_SYSTEM_ERROR,
                 "NVRTC, NVIDIA's run-time compiler, is not usable: %s was not found. Install the CUDA toolkit, or run "
                 "`pip install nvidia-cuda-nvrtc` and add its `nvidia/cu13/lib` folder to LD_LIBRARY_PATH",
                 missing ? missing : "version 12.0 or later");
}

// Picks the device that the settings name. `seen` gets the names that it passes over.
static int wf_find_gpu(struct futhark_context *ctx, wf_text *seen) {
  const char *wanted = ctx->cfg->device ? ctx->cfg->device : "", *part = wanted;
  unsigned long passed = 0;
  if (part[0] == '#' && isdigit((unsigned char)part[1])) {
    char *rest;
    passed = strtoul(part + 1, &rest, 10);
    part = rest + strspn(rest, " ");
  }
  int count;
  WF_TRY(WF_CUDA(DeviceGetCount, &count));
  for (int ordinal = 0; ordinal < count; ordinal++) {
    char name[256];
    WF_TRY(WF_CUDA(DeviceGet, &ctx->device.number, ordinal));
    WF_TRY(WF_CUDA(DeviceGetName, name, sizeof name, ctx->device.number));
    if (strcasestr(name, part) && passed-- == 0) {
      if (wf_is_logging(ctx)) fprintf(ctx->log, "using GPU #%d, %s\n", ordinal, name);
      return 0;
    }
    wf_add_format(seen, "%s#%d %s", ordinal ? ", " : "", ordinal, name);
  }
  return wf_fail(ctx, WF_SYSTEM_ERROR, "no GPU matches \"%s\"; this machine has %s", wanted,
                 seen->len ? seen->bytes : "none");
}

static int wf_read_limits(struct futhark_context *ctx) {
  wf_device *device = &ctx->device;
  int major, minor, has_managed_memory;
  const struct {
    int attribute, *value;
  } wanted[] = {{WF_DEVICE_MAJOR, &major},
                {WF_DEVICE_MINOR, &minor},
                {WF_DEVICE_HAS_MANAGED_MEMORY, &has_managed_memory},
                {WF_DEVICE_MULTIPROCESSORS, &device->limits.multiprocessors},
                {WF_DEVICE_THREADS, &device->limits.threads},
                {WF_DEVICE_BLOCKS, &device->limits.blocks},
                {WF_DEVICE_REGISTERS, &device->limits.registers},
                {WF_DEVICE_SHARED_BYTES, &device->limits.shared_bytes},
                {WF_DEVICE_SHARED_BYTES_PER_BLOCK, &device->limits.shared_bytes_per_block},
                {WF_DEVICE_RESERVED_SHARED_BYTES, &device->limits.reserved_shared_bytes}};
  for (size_t at = 0; at < sizeof wanted / sizeof *wanted; at++) {
    WF_TRY(WF_CUDA(DeviceGetAttribute, wanted[at].value, wanted[at].attribute, device->number));
  }
  WF_TRY(WF_CUDA(DeviceTotalMem, &ctx->capacity, device->number));
  device->architecture = 10 * major + minor;
  device->is_managed = ctx->cfg->unified_memory == 1 || (ctx->cfg->unified_memory == 2 && has_managed_memory);
  const wf_machine *machine = wf_machines();
  while (machine->plans && (machine->bytes > (uint32_t)device->limits.shared_bytes_per_block ||
                            machine->threads > (uint32_t)device->limits.threads)) {
    machine++;
  }
  ctx->machine = machine;
  if (machine->plans && device->architecture >= WF_OLDEST_ARCHITECTURE) return 0;
  return wf_fail(ctx, WF_SYSTEM_ERROR, "the GPU has compute capability %d.%d, and 7.0 or later is needed", major,
                 minor);
}

static int wf_open_streams(struct futhark_context *ctx) {
  wf_device *device = &ctx->device;
  for (int stream = 0; stream < WF_STREAMS; stream++) {
    WF_TRY(WF_CUDA(StreamCreate, &device->streams[stream].handle, WF_NON_BLOCKING));
  }
  wf_handle first = device->streams[0].handle;
  WF_TRY(WF_CUDA(MemAlloc, &device->counters, WF_STREAMS * WF_ALIGNMENT));
  WF_TRY(WF_CUDA(MemsetD8Async, device->counters, 0, WF_STREAMS * WF_ALIGNMENT, first));
  WF_TRY(WF_CUDA(EventCreate, &device->epoch, 0));
  WF_TRY(WF_CUDA(EventRecord, device->epoch, first));
  return WF_CUDA(StreamSynchronize, first);
}

static int wf_open_device(struct futhark_context *ctx) {
  WF_TRY(wf_load_libraries(ctx));
  wf_text seen = {0}, source = {0}, ptx = {0};
  int outcome = wf_find_gpu(ctx, &seen);
  free(seen.bytes);
  WF_TRY(outcome);
  WF_TRY(wf_read_limits(ctx));
  WF_TRY(WF_CUDA(DevicePrimaryCtxRetain, &ctx->device.context, ctx->device.number));
  wf_enter_device(ctx);
  outcome = wf_open_streams(ctx);
  if (!outcome) outcome = wf_prepare_program(ctx, &source, &ptx);
  wf_leave_device(ctx);
  free(source.bytes);
  free(ptx.bytes);
  return outcome;
}

// Lets every command finish, before what they may use is freed. It reports nothing, since the next call would fail too.
static void wf_drain(struct futhark_context *ctx) {
  wf_device *device = &ctx->device;
  wf_flush(ctx, device->held_stream);
  for (int stream = 0; stream < WF_STREAMS; stream++) {
    const wf_stream *own = &device->streams[stream];
    if (own->end.at[stream] > device->done.at[stream] && device->driver.StreamSynchronize(own->handle) == 0) {
      wf_join(&device->done, &own->end);
    }
  }
}

static void wf_close_device(struct futhark_context *ctx) {
  wf_device *device = &ctx->device;
  const wf_driver *driver = &device->driver;
  if (!device->context) return;
  wf_drain(ctx);
  for (wf_replay *replay = device->replays; replay < device->replays + WF_REMEMBERED; replay++) {
    wf_forget_graph(device, replay);
    free(replay->batch.commands);
    free(replay->batch.words);
  }
  for (size_t at = 0; at < device->timer_count; at++) wf_destroy_timer(device, &device->timers[at]);
  for (int at = 0; at < WF_KERNELS + 1; at++) {
    if (device->functions[at].module) driver->ModuleUnload(device->functions[at].module);
  }
  for (const wf_stream *stream = device->streams; stream < device->streams + WF_STREAMS; stream++) {
    for (int at = 0; at < WF_EVENTS && stream->marks[at].event; at++) driver->EventDestroy(stream->marks[at].event);
    if (stream->handle) driver->StreamDestroy(stream->handle);
  }
  if (device->whole_program) driver->ModuleUnload(device->whole_program);
  if (device->epoch) driver->EventDestroy(device->epoch);
  if (device->counters) driver->MemFree(device->counters);
  free(device->held.commands);
  free(device->held.words);
  free(device->timers);
  wf_leave_device(ctx);
  driver->DevicePrimaryCtxRelease(device->number);
}

// Pinned memory has the same address on the host and on the device.
static int wf_allocate_block(struct futhark_context *ctx, wf_block *block, bool is_pinned) {
  const wf_driver *driver = &ctx->device.driver;
  void *pinned = NULL;
  uint64_t address = 0;
  int status = is_pinned                ? driver->MemHostAlloc(&pinned, block->bytes, WF_DEVICE_MAP)
               : ctx->device.is_managed ? driver->MemAllocManaged(&address, block->bytes, WF_ATTACH_GLOBAL)
                                        : driver->MemAlloc(&address, block->bytes);
  if (status == 0) block->address = is_pinned ? (uintptr_t)pinned : address;
  return status == WF_CUDA_OUT_OF_MEMORY ? 0 : wf_check_driver(ctx, "cuMemAlloc", status);
}

static void wf_free_block(struct futhark_context *ctx, wf_block *block, bool is_pinned) {
  wf_drain(ctx);
  wf_forget_moves(&ctx->device);
  if (is_pinned) ctx->device.driver.MemFreeHost((void *)(uintptr_t)block->address);
  else ctx->device.driver.MemFree(block->address);
}
