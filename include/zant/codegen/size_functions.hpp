// The numbers of a variant's plans as functions of the sizes. Each is known at every combination that the variant has,
// and a formula is taken only if it gives all of them. So nothing is ever extrapolated.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "../graph/numbers.hpp"
#include "../model/bounded_steps.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A table with a row for each plan, which keeps equal columns once. Layers repeat, so few columns are distinct.
class DistinctColumns {
public:
    ZANT_COLD void add_row(const Numbers& row) {
        if (rows_ == 0) {
            distinct_.emplace_back();
            kinds_.assign(row.size(), 0);
        }
        // The first of several equal columns decides how they go on, and those that differ from it now are split off.
        std::vector<std::optional<std::int64_t>> next(distinct_.size());
        std::map<std::pair<Index, std::int64_t>, Index> splits;
        for (std::size_t column = 0; column < row.size(); ++column) {
            Index& kind = kinds_[column];
            if (!next[kind]) next[kind] = row[column];
            if (*next[kind] == row[column]) continue;
            const auto [split, is_new] = splits.try_emplace({kind, row[column]}, std::ssize(distinct_));
            if (is_new) {
                distinct_.emplace_back(distinct_[kind]);
                next.emplace_back(row[column]);
            }
            kind = split->second;
        }
        for (std::size_t kind = 0; kind < distinct_.size(); ++kind) {
            Numbers& numbers = distinct_[kind];
            if (numbers.size() == 1 && numbers[0] == next[kind]) continue;
            if (rows_ > 0) numbers.resize(rows_, std::int64_t{numbers[0]});
            numbers.push_back(next[kind].value_or(0));
        }
        ++rows_;
    }

    /// A constant column has only one number.
    [[nodiscard]] const std::vector<Numbers>& distinct() const { return distinct_; }
    /// For each column, its position in `distinct`.
    [[nodiscard]] const std::vector<Index>& kinds() const { return kinds_; }

private:
    std::vector<Numbers> distinct_;
    std::vector<Index> kinds_;
    Index rows_ = 0;
};

/// Lists of numbers, one after the other. A list that is there already is not added again.
class NumberPool {
public:
    /// Returns where the list begins.
    ZANT_COLD Index add(const Numbers& list) {
        const auto [found, is_new] = starts_.try_emplace(list, std::ssize(all_));
        if (is_new) all_.insert(all_.end(), list.begin(), list.end());
        return found->second;
    }

    [[nodiscard]] const Numbers& all() const { return all_; }

private:
    Numbers all_;
    std::map<Numbers, Index> starts_;
};

/// Finds the `SizeFormula`s of one variant.
class FormulaFinder {
public:
    /// `sizes` has, for each size, its value at each of the variant's combinations.
    ZANT_COLD FormulaFinder(const std::vector<Numbers>& sizes, NumberPool& tables) : tables_{&tables} {
        values_.emplace_back(sizes[0].size(), 1);
        values_.insert(values_.end(), sizes.begin(), sizes.end());
        position_ = std::ssize(values_);
        Numbers& positions = values_.emplace_back();
        while (positions.size() < sizes[0].size()) positions.push_back(std::ssize(positions));
    }

    /// A record's entry for each function, which is one number, or one for each combination.
    ZANT_COLD Numbers entries(const std::vector<Numbers>& functions) {
        Numbers result(functions.size());
        // Small numbers come first, since large ones tend to be their products.
        std::multimap<std::int64_t, Index> open;
        for (Index i = 0; i < std::ssize(functions); ++i) {
            if (functions[i].size() == 1) result[i] = entry(functions[i][0]);
            if (functions[i].size() > 1) open.emplace(*std::max_element(functions[i].begin(), functions[i].end()), i);
        }
        for (const bool is_last_round : {false, true}) {
            for (const auto& [largest, i] : open) {
                if (result[i] != 0) continue;
                Index value = find_formula(functions[i]);
                if (value < 0 && is_last_round) value = add_table(functions[i]);
                if (value >= 0) result[i] = 2 * value + 1;
            }
        }
        return result;
    }

    ZANT_COLD std::int64_t entry(std::int64_t constant) {
        if (constant >= INT32_MIN / 2 && constant <= INT32_MAX / 2) return 2 * constant;
        return 2 * add({SizeFormula::product, 0, 0, 0, constant}, Numbers(values_[0].size(), constant)) + 1;
    }

    [[nodiscard]] const std::vector<SizeFormula>& formulas() const { return formulas_; }
    [[nodiscard]] Index value_count() const { return std::ssize(values_); }

private:
    /// Only so many values are tried as operands, so that the search stays linear in the number of functions.
    static constexpr Index most_operands = 64;

    [[nodiscard]] std::int16_t operands() const {
        return static_cast<std::int16_t>(lesser(std::ssize(values_), most_operands + position_));
    }

    ZANT_COLD Index add(const SizeFormula& formula, Numbers numbers) {
        formulas_.push_back(formula);
        values_.push_back(std::move(numbers));
        return std::ssize(values_) - 1;
    }

    ZANT_COLD Index add(const SizeFormula& formula) {
        Numbers numbers(values_[0].size());
        for (Index row = 0; row < std::ssize(numbers); ++row) numbers[row] = at(formula, row);
        return add(formula, std::move(numbers));
    }

    [[nodiscard]] std::int64_t at(const SizeFormula& formula, Index row) const {
        return formula.of(values_[formula.left][row], values_[formula.right][row]);
    }

    /// Returns the value that equals `wanted`, or -1.
    ZANT_COLD Index find_formula(const Numbers& wanted) {
        if (const auto same = std::find(values_.begin(), values_.end(), wanted); same != values_.end())
            return same - values_.begin();
        Index other = 1;
        while (wanted[other] == wanted[0]) ++other;
        for (std::int16_t left = 0; left < operands(); ++left) {
            for (std::int16_t right = left; right < operands(); ++right) {
                for (const SizeFormula::Kind kind : {SizeFormula::product, SizeFormula::sum}) {
                    const SizeFormula term{kind, left, right, 1, 0};
                    std::optional<SizeFormula> found = scaled_to_fit(term, wanted, other);
                    if (!found) continue;
                    if (left > 0 && (found->scale != 1 || found->offset != 0) && value_count() < most_operands) {
                        // The bare term, such as batch * length, is likely to be a factor of other functions.
                        found = {SizeFormula::product, 0, static_cast<std::int16_t>(add(term)), found->scale,
                                 found->offset};
                    }
                    return add(*found);
                }
            }
        }
        return -1;
    }

    /// Takes the scale and the offset from rows 0 and `other`, and checks them on all rows.
    [[nodiscard]] std::optional<SizeFormula> scaled_to_fit(SizeFormula formula, const Numbers& wanted,
                                                           Index other) const {
        const auto less = [](std::int64_t a, std::int64_t b) { return SizeFormula{0, 0, 0, -1, a}.of(b, 1); };
        const std::int64_t run = less(at(formula, other), at(formula, 0));
        const std::int64_t rise = less(wanted[other], wanted[0]);
        if (run == 0 || rise == INT64_MIN || rise % run != 0) return std::nullopt;
        formula.scale = rise / run;
        formula.offset = less(wanted[0], at(formula, 0));
        for (Index row = std::ssize(wanted) - 1; row >= 0; --row) {
            if (at(formula, row) != wanted[row]) return std::nullopt;
        }
        return formula;
    }

    /// The shortest table whose index is one of the values. The position always serves.
    ZANT_COLD Index add_table(const Numbers& wanted) {
        Numbers best = wanted;
        SizeFormula formula{SizeFormula::table, static_cast<std::int16_t>(position_), 0, 0, 0};
        for (std::int16_t value = 1; value < operands(); ++value) {
            const Numbers& indices = values_[value];
            const auto [low, high] = std::minmax_element(indices.begin(), indices.end());
            if (*low < 0 || *high - *low >= std::ssize(best) - 1) continue;
            Numbers table(*high - *low + 1);
            for (std::size_t row = 0; row < wanted.size(); ++row) table[indices[row] - *low] = wanted[row];
            bool serves = true;
            for (std::size_t row = 0; serves && row < wanted.size(); ++row)
                serves = table[indices[row] - *low] == wanted[row];
            if (!serves) continue;
            best = std::move(table);
            formula.left = value;
            formula.offset = -*low;
        }
        formula.offset += tables_->add(best);
        return add(formula, wanted);
    }

    NumberPool* tables_;
    /// Each value at each combination.
    std::vector<Numbers> values_;
    std::vector<SizeFormula> formulas_;
    /// The value that is the combination's position.
    Index position_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
