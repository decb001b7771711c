// Prints what the driver's occupancy calculator says on this card, for the test beside this file:
//   nvcc -arch=native record_occupancy.cu -o record && ./record > occupancy_h100.txt
#include <cstdio>

// It keeps more values alive than any limit allows, so it takes all the registers that it may.
template <int REGISTERS, int STATIC_BYTES> __global__ void __maxnreg__(REGISTERS) hungry(float* data, int steps) {
    __shared__ char fixed[STATIC_BYTES];
    float live[260];
    fixed[threadIdx.x % STATIC_BYTES] = steps;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 260; i++) live[i] = data[i * 1024 + threadIdx.x];
    for (int step = 0; step < steps; step++)
#pragma unroll
        for (int i = 0; i < 260; i++) live[i] = live[i] * live[(i + 1) % 260] + fixed[step % STATIC_BYTES];
#pragma unroll
    for (int i = 0; i < 260; i++) data[i * 1024 + threadIdx.x] = live[i];
}

template <int REGISTERS, int STATIC_BYTES> void record() {
    auto kernel = hungry<REGISTERS, STATIC_BYTES>;
    cudaFuncAttributes used;
    int most;
    cudaFuncGetAttributes(&used, kernel);
    cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most - used.sharedSizeBytes);
    const int2 sizes[] = {{0, 0}, {0, 44}, {0, 250}, {6200, 0}, {32768, 4}, {45670, 0}, {115700, 0}, {231000, 0}};
    for (auto [fixed, each] : sizes) {
        printf("%d %zu %d %d", used.numRegs, used.sharedSizeBytes, fixed, each);
        for (int threads : {32, 64, 96, 128, 192, 256, 384, 512, 768, 1024}) {
            int blocks = 0;
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, fixed + each * threads);
            printf(" %d", blocks);
        }
        printf("\n");
    }
}

int main() {
    printf("# registers, static bytes, dynamic bytes, more of those for each thread; then the blocks that a multiprocessor\n");
    printf("# holds, for blocks of 32 64 96 128 192 256 384 512 768 1024 threads\n");
    record<24, 16>(), record<32, 4096>(), record<33, 16>(), record<42, 16>(), record<56, 20000>();
    record<64, 16>(), record<72, 16>(), record<104, 1000>(), record<168, 16>(), record<255, 16>();
}
