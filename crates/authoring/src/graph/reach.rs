//! Gives each node a row, and picks the arrows that are too long to draw.
//!
//! A hundred tasks that all catch to one handler make a bundle that nobody can follow, and whose
//! layout takes quadratic time. The longest arrows of such a flow end in their target's name instead.

/// How many rows the arrows of one flow may pass through, all together.
const MAX_ROWS_PASSED: usize = 120;
/// In a large flow, arrows that pass no more than this may together pass a row for each node.
const FEW_ROWS: usize = 12;

/// Each node's row: the longest way to it, leaving out arrows that close a loop.
pub(super) fn rows(nodes: usize, start: usize, arrows: &[(usize, usize)]) -> Vec<usize> {
    let mut next = vec![Vec::new(); nodes];
    arrows.iter().for_each(|&(from, to)| next[from].push(to));
    let (mut seen, mut finished) = (vec![false; nodes], Vec::new());
    let mut is_new = |node: usize| !std::mem::replace(&mut seen[node], true);
    for root in std::iter::once(start).chain(0..nodes) {
        let mut stack = Vec::from_iter(is_new(root).then(|| (root, next[root].iter())));
        while let Some((_, onward)) = stack.last_mut() {
            match onward.find(|&&to| is_new(to)) {
                Some(&to) => stack.push((to, next[to].iter())),
                None => finished.extend(stack.pop().map(|(node, _)| node)),
            }
        }
    }
    let (mut rows, mut placed) = (vec![0; nodes], vec![false; nodes]);
    for &from in finished.iter().rev() {
        placed[from] = true;
        for &to in next[from].iter().filter(|&&to| !placed[to]) {
            rows[to] = rows[to].max(rows[from] + 1);
        }
    }
    rows
}

/// For each arrow between nodes in these rows, whether it should be cut short.
pub(super) fn too_long(rows: &[usize], arrows: &[(usize, usize)]) -> Vec<bool> {
    let passed: Vec<_> =
        arrows.iter().map(|&(from, to)| rows[from].abs_diff(rows[to]).saturating_sub(1)).collect();
    let mut shortest_first: Vec<_> = (0..arrows.len()).collect();
    shortest_first.sort_by_key(|&arrow| passed[arrow]);
    let mut cut = vec![false; arrows.len()];
    let mut total = 0;
    for arrow in shortest_first {
        total += passed[arrow];
        cut[arrow] = total > MAX_ROWS_PASSED && (passed[arrow] > FEW_ROWS || total > rows.len());
    }
    cut
}
