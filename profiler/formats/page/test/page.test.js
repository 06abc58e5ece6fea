// The page in a real browser, which all these files share.

import "./basics.js";
import "./answers.js";
import "./comparing.js";
import "./usability.js";
import "./views.js";
import "./figures.js";
