// The tokenizer of uncased BERT models: lower case without accents, split at spaces and punctuation, and each word cut
// into the longest pieces that the vocabulary has.
#pragma once

#include <utf8proc.h>

#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

/// Reads a line, without the carriage return or byte order mark that an editor may have added.
inline bool read_line(std::istream& stream, std::string& line) {
    if (!std::getline(stream, line)) return false;
    if (line.ends_with('\r')) line.pop_back();
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    return true;
}

class WordPiece {
public:
    /// The file has one piece on each line.
    explicit WordPiece(const std::string& path) {
        std::ifstream file{path};
        if (!file) throw std::runtime_error{path + ": cannot open the file"};
        std::int64_t id = 0;
        for (std::string piece; read_line(file, piece); ++id) ids_.emplace(piece, id);
        for (const char* special : {"[CLS]", "[SEP]", "[UNK]"}) {
            if (!ids_.contains(special)) throw std::runtime_error{path + ": the vocabulary lacks " + special};
        }
    }

    /// At most `most` tokens, the two that frame the text included.
    [[nodiscard]] std::vector<std::int64_t> encode(const std::string& text, std::size_t most) const {
        std::vector<std::int64_t> tokens{ids_.at("[CLS]")};
        for (const std::string& word : words_of(text)) append_pieces(word, tokens);
        if (tokens.size() >= most) tokens.resize(most - 1);
        tokens.push_back(ids_.at("[SEP]"));
        return tokens;
    }

private:
    /// Punctuation and Chinese characters are words of their own.
    static bool stands_alone(utf8proc_int32_t code) {
        if (code < 0x80) return std::ispunct(code) != 0;
        const utf8proc_category_t category = utf8proc_category(code);
        return (category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO) ||
               (code >= 0x3400 && code <= 0x9FFF) || (code >= 0x20000 && code <= 0x2FA1F);
    }

    static std::vector<std::string> words_of(const std::string& text) {
        utf8proc_uint8_t* decomposed = nullptr;
        const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                   std::ssize(text), &decomposed, UTF8PROC_DECOMPOSE);
        const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner{decomposed, std::free};
        if (size < 0) throw std::runtime_error{"the text is not UTF-8"};
        std::vector<std::string> words(1);
        for (utf8proc_ssize_t at = 0; at < size;) {
            utf8proc_int32_t code = 0;
            at += utf8proc_iterate(decomposed + at, size - at, &code);
            const utf8proc_category_t category = utf8proc_category(code);
            if (code == '\t' || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP)) {
                words.emplace_back();
            } else if (category != UTF8PROC_CATEGORY_MN && category != UTF8PROC_CATEGORY_CC &&
                       category != UTF8PROC_CATEGORY_CF) {
                utf8proc_uint8_t bytes[4];
                const std::string letter(bytes, bytes + utf8proc_encode_char(utf8proc_tolower(code), bytes));
                if (stands_alone(code)) words.insert(words.end(), {letter, ""});
                if (!stands_alone(code)) words.back() += letter;
            }
        }
        return words;
    }

    /// A word that cannot be cut into known pieces, or is very long, is one unknown token.
    void append_pieces(const std::string& word, std::vector<std::int64_t>& tokens) const {
        constexpr std::size_t longest_word = 100;
        const std::size_t before = tokens.size();
        for (std::size_t begin = 0; begin < word.size();) {
            const auto piece = [&](std::size_t size) { return (begin > 0 ? "##" : "") + word.substr(begin, size); };
            std::size_t length = word.size() <= longest_word ? word.size() - begin : 0;
            while (length > 0 && !ids_.contains(piece(length))) --length;
            if (length == 0) {
                tokens.resize(before);
                tokens.push_back(ids_.at("[UNK]"));
                return;
            }
            tokens.push_back(ids_.at(piece(length)));
            begin += length;
        }
    }

    std::unordered_map<std::string, std::int64_t> ids_;
};
