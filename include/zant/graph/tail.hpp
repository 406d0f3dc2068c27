// The elementwise operators of one step, from the list as the graph has it to the passes that run.
#pragma once

#include <string>
#include <vector>

#include "catalog.hpp"
#include "small_vector.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A chain at run time. After an anchor, link 0 stands for it and has no operator.
struct RuntimeChain {
    SmallVector<Link, 3> links;
    SmallVector<Instance, 3> instances;

    [[nodiscard]] Index size() const { return size_of(links); }

    ZANT_NOINLINE void rewrite(const Catalog& catalog) {
        for (Index done = 0; done < most_rewrites; ++done) {
            const Match match = first_match(links, catalog.patterns);
            if (match.rule < 0) return;
            const Index length = size_of(catalog.patterns[match.rule]);
            const Instance replacement = catalog.replacements[match.rule](&instances[match.position]);
            RuntimeChain after;
            for (Index i = 0; i <= size() - length; ++i) {
                after.links.push_back(link_after_rewrite(links, match, length, replacement.op->link, i));
                after.instances.push_back(i == match.position ? replacement
                                                              : instances[i < match.position ? i : i + length - 1]);
            }
            *this = std::move(after);
        }
    }
};

/// What runs after a step's kernel. Passes point into it, so it stays where it is made.
struct Tail {
    bool anchored = false;
    /// The position in `Activations`, and the object.
    Index activation = 0;
    Instance in_registers;
    /// What follows the activation, wired as `Chain::pass` expects.
    RuntimeChain rest;
    SmallVector<Pass, 1> passes;
    Index temporaries = 0;
    SmallVector<Attributes, 2> objects;
    /// Of the operator that runs in registers, and of each pass's `Chain`.
    SmallVector<std::string_view, 2> type_names;

    /// Splits a rewritten chain, and returns what the arguments of `rest` are in it.
    ZANT_NOINLINE Bindings assign(const RuntimeChain& chain, bool takes_activation, const Catalog& catalog) {
        anchored = chain.instances[0].op == nullptr;
        Index first = anchored ? 1 : 0;
        if (takes_activation && follows_anchor_alone(chain.links) && chain.instances[1].op->activation > 0) {
            activation = chain.instances[1].op->activation;
            in_registers = chain.instances[1].op->in_registers(chain.instances[1].attributes);
            type_names.push_back(chain.instances[first++].op->label);
        }
        Bindings inputs;
        if (anchored) inputs.intern(Operand::result(first - 1));
        for (Index i = first; i < chain.size(); ++i) {
            rest.links.push_back(detached(chain.links[i], first, inputs));
            rest.instances.push_back(chain.instances[i]);
        }
        compose(catalog);
        return inputs;
    }

private:
    /// Covers `rest` with the longest loops of the catalog, and gives their results buffers.
    ZANT_NOINLINE void compose(const Catalog& catalog) {
        objects.resize(rest.links.size());
        Indices buffer_of(rest.links.size());
        Indices busy_until;
        for (Index position = 0; position < rest.size();) {
            Bindings inputs;
            const Loop& loop = longest_loop(catalog, position, inputs);
            loop.construct(&rest.instances[position], &objects[position]);
            Pass pass{loop.apply, &objects[position], inputs.count};
            for (Index i = 0; i < inputs.count; ++i) pass.inputs[i] = slot_of(inputs.operands[i], buffer_of);
            position += size_of(loop.pattern);
            if (position < rest.size()) {
                while (pass.temporary < temporaries && busy_until[pass.temporary] >= position) ++pass.temporary;
                temporaries = greater(temporaries, pass.temporary + 1);
                busy_until.resize(temporaries);
                busy_until[pass.temporary] = last_reader(rest.links, Operand::result(position - 1));
                buffer_of[position - 1] = pass.temporary;
            }
            passes.push_back(pass);
            type_names.push_back(loop.name);
        }
    }

    ZANT_NOINLINE const Loop& longest_loop(const Catalog& catalog, Index position, Bindings& inputs) const {
        const Loop* best = &rest.instances[position].op->loop;
        const Link& link = rest.links[position];
        for (; inputs.count < link.arity; ++inputs.count) inputs.operands[inputs.count] = link.operands[inputs.count];
        for (const Loop& loop : catalog.chains) {
            Bindings bound;
            if (loop.pattern.size() <= best->pattern.size() || !matches(rest.links, position, loop.pattern, bound))
                continue;
            best = &loop;
            inputs = bound;
        }
        return *best;
    }

    [[nodiscard]] Slot slot_of(const Operand& operand, const Indices& buffer_of) const {
        const auto narrow = [](Index index) { return static_cast<std::uint8_t>(index); };
        if (operand.is(Operand::Kind::constant)) return {Slot::Kind::literal, 0, operand.value};
        if (operand.is(Operand::Kind::result)) return {Slot::Kind::temporary, narrow(buffer_of[operand.index])};
        if (anchored && operand.index == 0) return {Slot::Kind::anchor};
        return {Slot::Kind::tensor, narrow(operand.index + (anchored ? 0 : 1))};
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
