// A C++ program whose allocations are known. It exits 0 if running out of memory still throws.
#include <memory>
#include <new>
#include <vector>

namespace model
{

struct alignas(256) Tile {
    char bytes[4096];
};

template <typename Value> struct Loader {
    __attribute__((noinline)) static std::vector<Value> *read_weights(std::size_t count)
    {
        return new std::vector<Value>(count);
    }
};

__attribute__((noinline)) static bool convert(std::size_t count)
{
    std::unique_ptr<Tile[]> tiles(new Tile[count]);
    __asm__ volatile("" : : "r"(tiles.get()) : "memory");
    return reinterpret_cast<std::size_t>(tiles.get()) % alignof(Tile) == 0;
}

} // namespace model

int main(int argc, char **)
{
    if (argc == 1) {
        auto *volatile weights = model::Loader<float>::read_weights(1 << 20);
        return weights && model::convert(512) ? 0 : 1;
    }
    if (argc == 3)
        return 0;
    const volatile std::size_t too_much = std::size_t{1} << 62;
    try {
        char *volatile block = new (std::nothrow) char[too_much];
        if (!block)
            block = new char[too_much];
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}
