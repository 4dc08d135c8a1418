#include "thin.cuh"

template <class T, class Tile, int BLOCKS>
__global__ void __launch_bounds__(Tile::THREADS, BLOCKS)
    thin(Tensor<T, 2> input, Tensor<T, 2> mat2, Tensor<T, 2> output, Tensor<T, 2> addend,
         float beta, float alpha) {
  follow_previous_kernel();
  Corner<Tile> at(output.size[1]);
  split_product(operand(input, at.rows), operand(transposed(mat2), at.cols), input.size[1], output,
                at, [&](float sum, int64_t row, int64_t col) {
                  return addend ? beta * float(addend(row, col)) + alpha * sum : sum;
                });
}
