/*
 * A deep C++ program: it parses and evaluates nested expressions through std::function,
 * std::variant and std::regex, so that most frames are inlined templates.
 *
 *   deep          runs until it is ended
 *   deep DEPTH    repeats one such expression, and prints each second the percentage of time lost
 */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <regex>
#include <string>
#include <variant>
#include <vector>

namespace
{

struct Node;
using Tree = std::unique_ptr<Node>;

struct Call {
    std::string name;
    std::vector<Tree> arguments;
};

struct Node {
    std::variant<double, Call> value;
};

class Parser
{
  public:
    explicit Parser(const std::string &text) : at(text.begin()), end(text.end())
    {
    }

    Tree parse()
    {
        static const std::regex token(R"(([a-z]+)\(|([0-9]+(\.[0-9]+)?))");
        std::smatch match;
        std::regex_search(at, end, match, token, std::regex_constants::match_continuous);
        at = match[0].second;
        if (!match[1].matched)
            return std::make_unique<Node>(Node{std::stod(match[2])});
        Call call{match[1], {}};
        do
            call.arguments.push_back(parse());
        while (*at++ == ',');
        return std::make_unique<Node>(Node{std::move(call)});
    }

  private:
    std::string::const_iterator at, end;
};

using Values = std::vector<double>;

const std::map<std::string, std::function<double(Values)>> functions = {
    {"sum", [](Values values) { return std::accumulate(values.begin(), values.end(), 0.0); }},
    {"max", [](Values values) { return *std::max_element(values.begin(), values.end()); }},
    {"median",
     [](Values values) {
         std::stable_sort(values.begin(), values.end());
         return values[values.size() / 2];
     }},
};

struct Evaluator {
    double operator()(double number) const
    {
        return number;
    }

    double operator()(const Call &call) const
    {
        Values values;
        std::transform(call.arguments.begin(), call.arguments.end(), std::back_inserter(values),
                       [this](const Tree &tree) { return std::visit(*this, tree->value); });
        return functions.at(call.name)(std::move(values));
    }
};

std::string make_expression(std::minstd_rand &random, int depth)
{
    if (!depth)
        return std::to_string(random() % 100000 / 100.0);
    std::string text = std::next(functions.begin(), random() % functions.size())->first + "(";
    for (unsigned count = 1 + random() % 3, deep = random() % count, i = 0; i < count; i++)
        text += make_expression(random, i == deep ? depth - 1 : 0) + (i + 1 < count ? "," : ")");
    return text;
}

volatile double result;

void evaluate(const std::string &text)
{
    result = std::visit(Evaluator(), Parser(text).parse()->value);
}

/*
 * Every step does the same work, and most are not disturbed. So the median of a few milliseconds'
 * steps is the machine's speed at that moment, and all time beyond it was lost: to interrupts, to
 * other threads, and to refilling the caches after them.
 */
[[noreturn]] void run_paced(const std::string &text)
{
    using Clock = std::chrono::steady_clock;
    for (std::vector<Clock::duration> steps(64);;) {
        Clock::duration needed{};
        const auto start = Clock::now();
        auto last = start;
        while (last - start < std::chrono::seconds(1)) {
            for (auto &step : steps) {
                evaluate(text);
                step = Clock::now() - last;
                last += step;
            }
            std::nth_element(steps.begin(), steps.begin() + steps.size() / 2, steps.end());
            needed += steps[steps.size() / 2] * steps.size();
        }
        std::printf("%f\n", 100.0 * (last - start - needed).count() / needed.count());
        std::fflush(stdout);
    }
}

} // namespace

int main(int argc, char **argv)
{
    std::minstd_rand random;
    if (argc > 1)
        run_paced(make_expression(random, std::stoi(argv[1])));
    for (;;)
        evaluate(make_expression(random, 10 + random() % 40));
}
