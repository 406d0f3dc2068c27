// Steps whose parameters are functions of a model's named sizes: what `zant compile --max` writes. Only such code needs
// this header, and all of it is a stored format.
//
//     the sizes  ->  a variant, by `SizeRun`s                  plans of one structure share a variant
//                ->  its values, by `SizeFormula`s             such as batch * length * 384
//                ->  for each step: fill its kernel, grid and addresses from records, and launch it
//
// A record is a list of 32-bit entries. An even entry 2n is the number n, and an odd entry 2i + 1 is value i. A struct,
// an array or a `Dims` is the number of its parts, and then the parts; so a member that a later release adds keeps its
// default. A float is its bits.
#pragma once

#include <cstdint>
#include <cstring>

#include "step.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Consecutive combinations of sizes that have one variant. Combinations are numbered in row-major order.
struct SizeRun {
    std::int32_t first;
    std::int32_t count;
    std::int32_t variant;
    /// Of `first` among the variant's combinations.
    std::int32_t position;
};

/// A value, from earlier ones. Value 0 is the number 1. Then come the sizes, the combination's position in its variant,
/// and the results of the variant's formulas.
struct SizeFormula {
    enum Kind : std::uint8_t { product, sum, table };
    /// `offset + scale * (left * right)`, `offset + scale * (left + right)` or `tables[offset + left]`.
    std::uint8_t kind;
    std::int16_t left;
    std::int16_t right;
    std::int64_t scale;
    std::int64_t offset;

    /// Not for a table. It wraps around, so that a formula can be tried on any numbers.
    [[nodiscard]] constexpr std::int64_t of(std::int64_t a, std::int64_t b) const {
        const auto wrapping = [](std::int64_t x) { return static_cast<std::uint64_t>(x); };
        const std::uint64_t term = kind == sum ? wrapping(a) + wrapping(b) : wrapping(a) * wrapping(b);
        return static_cast<std::int64_t>(wrapping(offset) + wrapping(scale) * term);
    }
};

struct SizeVariant {
    std::int32_t first_formula;
    std::int32_t formula_count;
    /// The record of the inputs' and then the outputs' shapes.
    std::int32_t shapes;
    /// Where its steps are listed among the records. Each is four plain numbers: its `StepCode`, and the records of its
    /// kernel, its grid and its addresses.
    std::int32_t steps;
    std::int32_t step_count;
    /// The scratch follows the tensors in the arena.
    Index tensor_bytes;
};

class RecordReader {
public:
    RecordReader(const std::int32_t* record, const std::int64_t* values) : next_{record}, values_{values} {}

    ZANT_INLINE std::int64_t number() {
        const std::int32_t entry = *next_++;
        return (entry & 1) != 0 ? values_[entry >> 1] : entry >> 1;
    }

    ZANT_INLINE Index index() { return static_cast<Index>(number()); }

    /// `value` has its default.
    template <class T>
    void fill(T& value) {
        if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
            value = static_cast<T>(number());
        } else if constexpr (std::is_same_v<T, float>) {
            const auto bits = static_cast<std::int32_t>(number());
            std::memcpy(&value, &bits, sizeof value);
        } else if constexpr (std::is_same_v<T, Dims>) {
            value.count = index();
            for (Index& entry : value) entry = index();
        } else if constexpr (std::is_array_v<T>) {
            for (Index i = 0, count = index(); i < count; ++i) fill(value[i]);
        } else {
            visit_fields(value, [this]<class... Fields>(const char* /*names*/, const Fields&... fields) {
                Index left = this->index();
                ((left-- > 0 ? this->fill(const_cast<Fields&>(fields)) : void()), ...);
            });
        }
    }

private:
    const std::int32_t* next_;
    const std::int64_t* values_;
};

/// What no size changes of a step: its code, and its operators' attributes.
struct StepCode {
    /// Returns false if an index in the data is out of range.
    bool (*run)(Launch launch, RecordReader parameters, void* const* tensors, std::byte* scratch);
    /// It lacks the kernel, the grid and the needs.
    Launch launch;
};

template <class Kernel>
ZANT_NOINLINE bool run_from_record(Launch launch, RecordReader parameters, void* const* tensors, std::byte* scratch) {
    Kernel kernel{};
    parameters.fill(kernel);
    const Needs needs = needs_of(kernel, *launch.grid, launch.pass_count, 0);
    launch.kernel = &kernel;
    launch.needs = &needs;
    BadIndex bad_index;
    launch.run(tensors, scratch, &bad_index);
    return !bad_index.found;
}

/// The code of the constant `Step` `S`, whose kernel, grid and tensors are not used. `Converts` is `Grid::converts`.
template <const auto& S, bool Converts = false>
struct StepCodeOf {
    static constexpr auto activation = S.activation;
    static constexpr auto tail = S.tail;

    using Kernel = std::remove_const_t<decltype(S.kernel)>;
    using Tail = std::remove_const_t<decltype(tail)>;

    static constexpr Pass pass = [] {
        if constexpr (Tail::size > 0) {
            return only_pass(Tail::apply, &tail, Tail::arguments, !std::is_same_v<Kernel, MapKernel>);
        } else {
            return Pass{};
        }
    }();

    static constexpr StepCode code{
        run_from_record<Kernel>,
        {run_kernel<Kernel, std::remove_const_t<decltype(activation)>>, nullptr, &activation, nullptr, &pass,
         Tail::size > 0 ? 1 : 0, nullptr, Converts ? transfer_integers : nullptr}};
};

struct BoundedModel {
    Index size_count;
    Index input_count;
    Index output_count;
    Index run_count;
    /// The most values of a variant.
    Index value_count;
    Index arena_bytes;
    const std::size_t* maxima;
    /// In ascending order.
    const SizeRun* runs;
    const SizeVariant* variants;
    const SizeFormula* formulas;
    const std::int64_t* tables;
    const std::int32_t* records;
    const StepCode* codes;
};

/// Computes the values for these sizes. Returns null if the model does not take them.
ZANT_NOINLINE inline const SizeVariant* choose_variant(const BoundedModel& model, const std::size_t* sizes,
                                                       std::int64_t* values) {
    std::int64_t* next = values;
    *next++ = 1;
    std::int32_t combination = 0;
    for (Index i = 0; i < model.size_count; ++i) {
        if (sizes[i] > model.maxima[i]) return nullptr;
        *next++ = static_cast<std::int64_t>(sizes[i]);
        combination = static_cast<std::int32_t>(combination * (model.maxima[i] + 1) + sizes[i]);
    }
    const SizeRun* run = model.runs;
    for (Index count = model.run_count; count > 1; count -= count / 2) {
        if (run[count / 2].first <= combination) run += count / 2;
    }
    if (combination < run->first || combination >= run->first + run->count) return nullptr;
    *next++ = run->position + combination - run->first;

    const SizeVariant& variant = model.variants[run->variant];
    for (Index i = 0; i < variant.formula_count; ++i) {
        const SizeFormula& formula = model.formulas[variant.first_formula + i];
        *next++ = formula.kind == SizeFormula::table ? model.tables[formula.offset + values[formula.left]]
                                                     : formula.of(values[formula.left], values[formula.right]);
    }
    return &variant;
}

/// Returns false if an index in the data is out of range.
ZANT_NOINLINE inline bool run_variant(const BoundedModel& model, const SizeVariant& variant, const std::int64_t* values,
                                      const Bases& bases) {
    const std::int32_t* step = model.records + variant.steps;
    for (Index left = variant.step_count; left > 0; --left, step += 4) {
        Grid grid;
        RecordReader{model.records + step[2], values}.fill(grid);

        // An address is its space, which input or output it is or where its storage begins in the arena, and an offset.
        void* tensors[max_step_tensors]{};
        RecordReader addresses{model.records + step[3], values};
        for (Index i = 0, count = addresses.index(); i < count; ++i) {
            Address address{static_cast<Address::Space>(addresses.index()), addresses.index(), addresses.index()};
            if (address.space == Address::Space::arena) address.offset += address.index;
            tensors[i] = bases.resolve(address);
        }
        const StepCode& code = model.codes[step[0]];
        Launch launch = code.launch;
        launch.grid = &grid;
        if (!code.run(launch, {model.records + step[1], values}, tensors, bases.scratch)) return false;
    }
    return true;
}

/// What stands behind the C interface, whose header explains the results.
template <const BoundedModel& Model>
struct BoundedSteps {
    static constexpr Index arena_bytes = Model.arena_bytes;

    static int run(void* arena, const void* weights, const std::size_t* sizes, const void* const* inputs,
                   void* const* outputs) {
        std::int64_t values[Model.value_count];
        const SizeVariant* const variant = choose_variant(Model, sizes, values);
        if (variant == nullptr) return 3;
        RecordReader shapes{Model.records + variant->shapes, values};
        for (Index i = 0; i < Model.input_count + Model.output_count; ++i) {
            Shape shape;
            shapes.fill(shape);
            const void* const tensor = i < Model.input_count ? inputs[i] : outputs[i - Model.input_count];
            if (tensor == nullptr && shape.product() > 0) return 1;
        }
        auto* const memory = static_cast<std::byte*>(arena);
        const Bases bases{memory, memory + variant->tensor_bytes, static_cast<const std::byte*>(weights), inputs,
                          outputs};
        return run_variant(Model, *variant, values, bases) ? 0 : 2;
    }

    static int output_shape(std::size_t output, const std::size_t* sizes, std::size_t* result) {
        std::int64_t values[Model.value_count];
        const SizeVariant* const variant = choose_variant(Model, sizes, values);
        if (variant == nullptr || output >= static_cast<std::size_t>(Model.output_count)) return -1;
        RecordReader shapes{Model.records + variant->shapes, values};
        Shape shape;
        for (std::size_t i = 0; i <= Model.input_count + output; ++i) shapes.fill(shape);
        for (Index axis = 0; result != nullptr && axis < shape.size(); ++axis)
            result[axis] = static_cast<std::size_t>(shape[axis]);
        return static_cast<int>(shape.size());
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
