//! A ritual's steps, drawn.

use console::measure_text_width;
use pacts::step::{DONE, Graph};

use super::{Paint, fit, inline};

/// However deep the tree, this much is left for a step's other exits.
const MIN_EXITS_WIDTH: usize = 24;

/// Keeps a sign on the same line as its first name.
const NO_BREAK_SPACE: &str = "\u{a0}";

/// Draws each step once, under the step that reaches it soonest. A step's other exits are listed
/// beside it.
pub fn tree(graph: &Graph, paint: Paint, room: usize) -> Vec<String> {
    let mut tree = Tree::of(graph);
    tree.add(&mut vec![0], "", "");
    let column = tree.rows.iter().map(|row| measure_text_width(&row.drawn)).max().unwrap_or(0) + 2;
    let mut lines = Vec::new();
    for Row { drawn, guides, aside } in &tree.rows {
        let wrapped = fit::wrap(aside, room.saturating_sub(column + 2).max(MIN_EXITS_WIDTH));
        for (n, part) in wrapped.iter().enumerate() {
            let left = if n == 0 { drawn } else { guides };
            let indent = if n == 0 { 0 } else { 2 };
            let gap = " ".repeat((column + indent).saturating_sub(measure_text_width(left)));
            lines.push(if part.is_empty() {
                left.clone()
            } else {
                format!("{left}{gap}{}", paint.dim(part.replace(NO_BREAK_SPACE, " ")))
            });
        }
    }
    let signs = [("→", "also leads to"), ("↺", "goes back to")].into_iter();
    let used = signs.filter(|(sign, _)| tree.rows.iter().any(|row| row.aside.contains(sign)));
    let legend: Vec<_> = used.map(|(sign, meaning)| format!("{sign} {meaning}")).collect();
    if !legend.is_empty() {
        lines.extend([String::new(), paint.dim(legend.join("   ")).to_string()]);
    }
    lines
}

struct Tree<'a> {
    graph: &'a Graph,
    /// For each step's index in the graph, the indices of the steps that are drawn under it.
    children: Vec<Vec<usize>>,
    rows: Vec<Row>,
}

struct Row {
    drawn: String,
    /// The branches that pass this row on their way down.
    guides: String,
    aside: String,
}

impl<'a> Tree<'a> {
    fn of(graph: &'a Graph) -> Self {
        let nodes = graph.nodes();
        let mut children = vec![Vec::new(); nodes.len()];
        let mut reached = vec![0];
        let mut next = 0;
        while let Some(&from) = reached.get(next) {
            let index = |exit: &&str| nodes.iter().position(|node| node.name == *exit);
            for to in nodes[from].exits.iter().filter_map(index) {
                if !reached.contains(&to) {
                    reached.push(to);
                    children[from].push(to);
                }
            }
            next += 1;
        }
        Self { graph, children, rows: Vec::new() }
    }

    /// Draws the last step of `path`, and all under it.
    fn add(&mut self, path: &mut Vec<usize>, branch: &str, guides: &str) {
        let Some(&index) = path.last() else { return };
        let nodes = self.graph.nodes();
        let node = &nodes[index];
        let children = self.children[index].clone();
        let is_among =
            |indices: &[usize], exit: &str| indices.iter().any(|&n| nodes[n].name == exit);
        let others = node.exits.iter().filter(|&&exit| exit != DONE && !is_among(&children, exit));
        let (back, onward): (Vec<&str>, Vec<&str>) =
            others.copied().partition(|it| is_among(path, it));
        let listed =
            [("→", onward), ("↺", back)].into_iter().filter(|(_, names)| !names.is_empty());
        let listed = listed
            .map(|(sign, names)| format!("{sign}{NO_BREAK_SPACE}{}", inline(&names.join(", "))));
        let limit = node.max_visits.map(|visits| format!("(at most {visits} visits)"));

        let ends = node.exits.contains(&DONE);
        let below = children.len() + usize::from(ends);
        self.rows.push(Row {
            drawn: format!("{branch}{}", inline(node.name)),
            guides: format!("{guides}{}", if below > 0 { "│" } else { "" }),
            aside: listed.chain(limit).collect::<Vec<_>>().join("  "),
        });
        for (n, child) in (1..).zip(children) {
            let is_last = n == below;
            let branch = if is_last { "└─ " } else { "├─ " };
            let guide = if is_last { "   " } else { "│  " };
            path.push(child);
            self.add(path, &format!("{guides}{branch}"), &format!("{guides}{guide}"));
            path.pop();
        }
        if ends {
            let drawn = format!("{guides}└─ {DONE}");
            self.rows.push(Row { drawn, guides: String::new(), aside: String::new() });
        }
    }
}

pub fn mermaid(graph: &Graph) -> Vec<String> {
    let node = |name: &str| {
        // Mermaid's own words, such as `end`, start in lower case.
        let is_plain = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric());
        match graph.nodes().iter().position(|node| node.name == name) {
            None => format!("{DONE}([{DONE}])"),
            Some(_) if is_plain => name.to_owned(),
            Some(index) => format!("step{index}[\"{}\"]", inline(name).replace('"', "#quot;")),
        }
    };
    let edges = graph.nodes().iter().map(|from| {
        let exits: Vec<_> = from.exits.iter().map(|exit| node(exit)).collect();
        format!("    {} --> {}", node(from.name), exits.join(" & "))
    });
    ["flowchart TD".to_owned()].into_iter().chain(edges).collect()
}
