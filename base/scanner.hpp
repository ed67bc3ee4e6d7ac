#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The scanner of every hand-written parser. A grammar describes its tokens in a Lexicon, and derives from TokenCursor
// to word its errors.
namespace chanwatch::lex {

struct Token {
  enum class Kind : std::uint8_t { Word, Number, String, Symbol, End };

  Kind kind = Kind::End;
  std::string_view text;  // As written, so a string has its quotes.
  std::size_t offset = 0;
  std::uint32_t line = 1;
};

struct Lexicon {
  using Test = bool (*)(char byte);
  struct Comment {
    std::string_view opening;
    std::string_view closing;  // Empty if it ends with its line.
    bool nests = false;
  };
  struct Complaint {
    std::string cause;
    std::string remedy;
  };

  std::string_view spaces = " \t\n\v\f\r";
  std::vector<Comment> comments;  // Here and among the symbols, a spelling comes before any that it starts with.
  Complaint open_comment;
  Test starts_word = nullptr;
  Test in_word = nullptr;
  Test in_number = nullptr;                    // Without it, a digit may start a word.
  std::vector<std::string_view> long_symbols;  // Any other symbol is one character.
  std::string_view quotes = "\"";
  std::string_view escaping_quotes;  // Between these, a backslash hides the next byte.
  Test in_string = nullptr;          // Without it, a string may hold anything.
  Complaint open_string;
  bool blames_end_of_string = false;  // That complaint points at where the string breaks off, not at its quote.
  bool (*ends_statement)(const Token& last) = nullptr;  // After such a token a line's end is a ";", as in Go.
  std::size_t deepest = 0;
  Complaint too_deep;
};

bool is_ascii_letter(char byte);  // Or a digit, or an underscore.
bool is_go_letter(char byte);     // Or any byte of a character beyond ASCII.

std::string unescaped(std::string_view quoted);  // Without the quotes, and with what follows each backslash.

// Reads characters. The text and the lexicon must outlive it.
class Scanner {
 public:
  // One level of a recursive descent, while it lives.
  class [[nodiscard]] Nesting {
   public:
    explicit Nesting(std::size_t& depth) : depth_(++depth) {}
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    std::size_t& depth_;
  };

  Scanner(std::string_view text, const Lexicon& lexicon) : text_(text), lexicon_(lexicon) {}
  virtual ~Scanner() = default;

  Nesting nest_at(const Token& place);  // Refuses text that is nested deeply enough to overflow the stack.
  [[noreturn]] void refuse_at(const Token& place, const std::string& cause, const std::string& remedy = {}) const;

 protected:
  virtual void throw_error(const Token& place, const std::string& cause, const std::string& remedy) const = 0;

  std::string_view whole_text() const { return text_; }
  std::string_view rest() const { return text_.substr(offset_); }
  Token position() const { return {.offset = offset_, .line = line_}; }
  void skip(std::size_t bytes);
  bool skip_gap();  // One space or comment, if that is next.
  Token token_ahead() const;
  const Lexicon& lexicon() const { return lexicon_; }

 private:
  std::size_t comment_length(const Lexicon::Comment& comment) const;
  std::size_t string_length() const;

  std::string_view text_;
  const Lexicon& lexicon_;
  std::size_t offset_ = 0;
  std::uint32_t line_ = 1;
  std::size_t depth_ = 0;
};

// Reads tokens. The last is an End, which stands just after the one before it, and which it never passes.
class TokenCursor : public Scanner {
 public:
  using Scanner::Scanner;

  Token peek(std::size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  bool sees(std::string_view text, std::size_t ahead = 0) const { return peek(ahead).text == text; }
  bool sees(Token::Kind kind, std::size_t ahead = 0) const { return peek(ahead).kind == kind; }
  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);

  // Only after scan_all().
  std::size_t mark() const { return next_; }
  void seek(std::size_t mark) { next_ = mark; }

  const Token& last_taken() const { return taken_; }
  Nesting nest() { return nest_at(peek()); }
  [[noreturn]] void refuse(const std::string& cause, const std::string& remedy = {}) const;
  [[noreturn]] void unexpected(std::string_view wanted) const;

 protected:
  // The constructor of the derived class calls one of these. The first keeps only so many tokens at a time.
  void scan_ahead(std::size_t count);
  void scan_all();
  const std::vector<Token>& scanned() const { return tokens_; }

  // Sees each token as it is scanned, and may lengthen it, move the End, or refuse it.
  virtual void inspect(Token& token) const = 0;
  virtual void throw_unexpected(std::string_view wanted) const = 0;

 private:
  bool scan();

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  bool keeps_all_ = false;
  Token taken_;
};

}  // namespace chanwatch::lex
