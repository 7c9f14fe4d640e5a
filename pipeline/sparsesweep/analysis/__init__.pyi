from .plots.saving import save_figures as save_figures
from .plots.style import plot_curves as plot_curves
from .plots.style import plot_heat_map as plot_heat_map
from .plots.style import plot_probability as plot_probability
from .statistics.summary import summary_table as summary_table
