// Prints a model's variants as the tables of model/bounded_steps.hpp: NAME.hpp for a model with bounded sizes.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "../graph/named_sizes.hpp"
#include "variants.hpp"

namespace zant::inline ZANT_TARGET::detail {

class BoundedHeader {
public:
    ZANT_COLD explicit BoundedHeader(const Variants& variants) : variants_{&variants} {
        for (const Variant& variant : variants.all()) add(variant);
    }

    [[nodiscard]] Index arena_bytes() const { return arena_bytes_; }

    [[nodiscard]] ZANT_COLD std::string contents(const NamedSizes::Maxima& maxima, Index inputs,
                                                 const std::string& name,
                                                 const std::vector<std::string>& includes) const {
        std::set<std::string> headers{"<zant/model/bounded_steps.hpp>"};
        std::string body = text("static_assert(max_rank >= ", max_rank, ", \"raise ZANT_MAX_RANK\");\n\n");
        ArrayText codes;
        for (std::size_t i = 0; i < variants_->codes().size(); ++i) {
            const SpelledCode& code = variants_->codes()[i];
            headers.insert(code.header);
            body += text("// ", code.name, "\ninline constexpr ", code.type, " step_", i,
                         code.members.empty() ? "{" : "{\n", code.members, "};\n\n");
            codes.add(text("StepCodeOf<step_", i, code.converts ? ", true" : "", ">::code"));
        }
        ArrayText bounds;
        for (const auto& entry : maxima) bounds.add(text(entry.second));
        ArrayText runs;
        for (const SizeRun& run : variants_->runs())
            runs.add(braced({run.first, run.count, run.variant, run.position}));

        body += text(
            codes.as("StepCode codes"), bounds.as("std::size_t maxima"), runs.as("SizeRun runs"),
            variant_list_.as("SizeVariant variants"), formulas_.as("SizeFormula formulas"),
            "inline constexpr BoundedModel model{\n    .size_count = ", maxima.size(), ", .input_count = ", inputs,
            ", .output_count = ", std::ssize(variants_->ports()) - inputs, ", .run_count = ", runs.count,
            ", .value_count = ", value_count_, ",\n    .arena_bytes = ", arena_bytes_,
            ", .maxima = maxima, .runs = runs, .variants = variants, .formulas = formulas,\n",
            "    .tables = tables, .records = records, .codes = codes};\n\n", "using Network = BoundedSteps<model>;\n");
        // These are plain numbers, so the units of several instruction sets can share them.
        const std::string shared =
            text("namespace ", name, "_model {\n\n", listed(tables_).as("std::int64_t tables"),
                 listed(records_).as("std::int32_t records"), "}  // namespace ", name, "_model\n\n");
        return header_text(std::move(headers), includes, name, body, shared);
    }

private:
    /// The elements of an array, in lines.
    struct ArrayText {
        std::string elements;
        Index count = 0;
        std::size_t line_end = 0;

        ZANT_COLD void add(const std::string& element) {
            constexpr std::size_t width = 118;
            if (elements.size() + element.size() >= line_end) {
                line_end = elements.size() + width;
                elements += "\n   ";
            }
            elements += text(" ", element, ",");
            ++count;
        }

        /// C++ has no empty arrays.
        [[nodiscard]] ZANT_COLD std::string as(std::string_view declaration) const {
            return text("inline constexpr ", declaration, "[", greater(count, 1), "]{", elements, "};\n\n");
        }
    };

    /// The least int64 is no literal, since its sign is an operator.
    static std::string number_text(std::int64_t number) { return number == INT64_MIN ? "INT64_MIN" : text(number); }

    ZANT_COLD static std::string braced(std::initializer_list<std::int64_t> numbers) {
        std::string result;
        for (const std::int64_t number : numbers) result += text(result.empty() ? "{" : ", ", number_text(number));
        return result + "}";
    }

    ZANT_COLD static ArrayText listed(const NumberPool& pool) {
        ArrayText list;
        for (const std::int64_t number : pool.all()) list.add(number_text(number));
        return list;
    }

    ZANT_COLD void add(const Variant& variant) {
        const Index step_count = std::ssize(variant.codes);
        std::vector<Storage> storages = variant.storages;
        const Index tensor_bytes = place_in_arena(storages, step_count).bytes;
        arena_bytes_ = greater(arena_bytes_, tensor_bytes + variant.scratch_bytes);

        FormulaFinder finder{variant.sizes, tables_};
        const std::vector<Numbers>& functions = variant.columns.distinct();
        const Numbers entries = finder.entries(functions);
        Numbers row;
        for (const Index kind : variant.columns.kinds()) row.push_back(entries[kind]);
        for (const Index column : variant.storage_columns)
            row[column] = finder.entry(storages[functions[variant.columns.kinds()[column]][0]].offset);

        const auto record = [&](Index i) {
            const Numbers& ends = variant.record_ends;
            return records_.add(Numbers(row.begin() + (i > 0 ? ends[i - 1] : 0), row.begin() + ends[i]));
        };
        const Index shapes = record(0);
        Numbers steps;
        for (Index step = 0; step < step_count; ++step) {
            steps.push_back(variant.codes[step]);
            for (Index part = 1; part <= 3; ++part) steps.push_back(record(3 * step + part));
        }
        variant_list_.add(braced(
            {formulas_.count, std::ssize(finder.formulas()), shapes, records_.add(steps), step_count, tensor_bytes}));
        for (const SizeFormula& formula : finder.formulas())
            formulas_.add(braced({formula.kind, formula.left, formula.right, formula.scale, formula.offset}));
        value_count_ = greater(value_count_, finder.value_count());
    }

    const Variants* variants_;
    NumberPool tables_;
    NumberPool records_;
    ArrayText variant_list_;
    ArrayText formulas_;
    Index value_count_ = 0;
    Index arena_bytes_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
