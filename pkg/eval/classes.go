package eval

// Classification is what a label evaluator found in one reply.
type Classification struct {
	Expected string `json:"expected"`
	// Predicted is empty if the reply gave no class.
	Predicted string `json:"predicted"`
}

// ClassReport is how well a label evaluator's classes were told apart, over the replies that it scored.
// Its classes are those that were expected.
type ClassReport struct {
	Replies  int     `json:"replies"`
	Accuracy float64 `json:"accuracy"`
	// Macro is the plain mean over the classes, and Weighted the mean by their support.
	Macro    ClassScores `json:"macro"`
	Weighted ClassScores `json:"weighted"`
	// Unknown counts the replies that are none of the classes.
	Unknown int `json:"unknown"`
	// Count is how many classes there are. Classes has the lowest F1 first, and is cut short if there are hundreds.
	Count   int     `json:"count"`
	Classes []Class `json:"classes"`
	// Confusions has the commonest mistakes.
	Confusions []Confusion `json:"confusions"`
}

// ClassScores are shares, from 0 to 1. A class that was never predicted has a precision of 0.
type ClassScores struct {
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
}

// Class is the results for one class.
type Class struct {
	Name string `json:"name"`
	ClassScores
	// Support counts the replies that should have had the class, and Predicted those that did.
	Support   int `json:"support"`
	Predicted int `json:"predicted"`
}

// Confusion counts the replies that gave one class in place of another.
type Confusion struct {
	Classification
	Count int `json:"count"`
}
