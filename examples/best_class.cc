// SPDX-License-Identifier: MIT
// best_class MODEL <INPUT: prints the index of the highest of a classifier's uint8 scores.
#include <rocket_npu_cxx.h>

#include <algorithm>
#include <iostream>
#include <iterator>

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::runtime_error("usage: best_class MODEL <INPUT");
    rocket_npu::Session session{rocket_npu::Model(argv[1])};
    if (session.model().outputs().at(0).type != ROCKET_UINT8) {
      throw std::runtime_error("the model's scores are not uint8");
    }
    const std::vector<char> pixels(std::istreambuf_iterator<char>(std::cin), {});
    const std::vector<uint8_t> scores = session.Run({{pixels.data(), pixels.size()}}).at(0);
    std::cout << std::max_element(scores.begin(), scores.end()) - scores.begin() << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "best_class: " << error.what() << '\n';
    return 1;
  }
}
