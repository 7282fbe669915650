//! What agents' first cells commonly do, for which contexts are kept ready.

use crate::guest::Habit;

/// A cell is taken for the first that it has a sign of.
pub static HABITS: [Habit; 2] = [
    Habit {
        signs: &["matplotlib", "seaborn"],
        sample: "import matplotlib.pyplot as plt
plt.plot([1, 3, 2]), plt.title('lines'), plt.xlabel('x')
plt.show()",
    },
    Habit {
        signs: &["pandas"],
        sample: "import io, pandas as pd
table = pd.read_csv(io.StringIO('kind,n\\na,1\\nb,2'))
print(pd.DataFrame({'kind': ['a', 'b'], 'n': table.n}).groupby('kind').n.sum())",
    },
];
